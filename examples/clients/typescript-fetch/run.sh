#!/bin/sh
# Generates a client from an OpenAPI document, compiles the example with it, and runs that.
# Usage: run.sh OPENAPI_JSON TABLE_CSV, with absolute paths.
set -eu
cd "$(dirname "$0")"
../generate.sh "$1" --generator-name typescript-fetch
npm install --silent --no-package-lock --no-audit --no-fund
npx tsc --strict --module nodenext --types node --outDir dist example.ts
node dist/example.js "$2" ../records/*.csv
