#!/usr/bin/env bash
# Adds to store/engine/digests.txt the digest that npm gives for each platform's engine, where it has
# none yet. A binary refuses a download with another digest. Commit the file when it changes.
#
#   deploy/pin-engine.sh linux/arm64 darwin/amd64 darwin/arm64
set -euo pipefail
cd "$(dirname "$0")/../store/engine"

version=$(sed -n 's/^[[:space:]]Version = "\(.*\)"$/\1/p' library.go)
for platform in "$@"; do
	package=$(sed -n "s|.*\"$platform\": *pinned(\"\(.*\)\").*|\1|p" library.go)
	spec="${package:?the engine has no build for $platform}@$version"
	grep -q "^$spec " digests.txt && continue
	digest=$(npm view "$spec" dist.integrity)
	[[ $digest == sha512-* ]] || { echo "npm has no SHA-512 for $spec" >&2 && exit 1; }
	echo "$spec $digest" | tee -a digests.txt
done
