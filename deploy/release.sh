#!/usr/bin/env bash
# Builds release archives into dist/, each with the engine beside the binary. Needs Go and npm.
#
#   deploy/release.sh v1.0.0                 # every platform
#   deploy/release.sh v1.0.0 linux/amd64     # only these
set -euo pipefail
cd "$(dirname "$0")/.."

version=${1:?usage: deploy/release.sh VERSION [OS/ARCH...]}
platforms=("${@:2}")
((${#platforms[@]})) || platforms=(linux/amd64 linux/arm64 darwin/amd64 darwin/arm64)

deploy/pin-engine.sh "${platforms[@]}"

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p dist

for platform in "${platforms[@]}"; do
	name="tracegrade-$version-${platform/\//-}"
	library=$(go run ./cmd/tracegrade engine fetch --platform "$platform")
	mkdir "$stage/$name"
	CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} \
		go build -trimpath -ldflags "-s -w" -o "$stage/$name/tracegrade" ./cmd/tracegrade
	cp -R "$library" LICENSE README.md CHANGELOG.md docs deploy "$stage/$name/"
	echo "libchdb.so is chDB, a build of ClickHouse, by ClickHouse, Inc. It is under the Apache License 2.0." >"$stage/$name/NOTICE"
	tar -czf "dist/$name.tar.gz" -C "$stage" "$name"
	rm -r "${stage:?}/$name"
	echo "dist/$name.tar.gz"
done

cd dist
shasum -a 256 "tracegrade-$version"-*.tar.gz >"tracegrade-$version.sha256"
