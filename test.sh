#!/bin/sh
# Runs the tests of every module. Arguments go to "go test", as in ./test.sh -race.
set -eu
cd "$(dirname "$0")"
for mod in go.mod */go.mod cmd/*/go.mod; do
	go test -C "$(dirname "$mod")" "$@" ./...
done
