#!/bin/sh
# Generates a client from an OpenAPI document, compiles the example with it, and runs that.
# Usage: run.sh OPENAPI_JSON TABLE_CSV, with absolute paths.
set -eu
cd "$(dirname "$0")"
../generate.sh "$1" --generator-name go
go run . "$2" ../records/*.csv
