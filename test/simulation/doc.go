// Package simulation holds the binary's figures against a truth that it makes up, while it edits,
// retries, backfills, revises, restarts and deletes at random. It uses only the HTTP API and `sql`.
//
//	go test ./test/simulation -long -v -timeout 30m
//
// runs the long form. -seed chooses other sequences, and -binary another build.
package simulation
