#!/bin/sh
# Generates types from an OpenAPI document, checks the example against them, and runs it.
# Usage: run.sh OPENAPI_JSON TABLE_CSV, with absolute paths.
set -eu
cd "$(dirname "$0")"
npm install --silent --no-package-lock --no-audit --no-fund
npx openapi-typescript "$1" --output spanwise.d.ts
npx tsc --strict --module nodenext --noEmit example.ts
node example.ts "$2" ../records/*.csv
