#!/bin/sh
# Generates a client from an OpenAPI document, type-checks it, and runs the example with it.
# Usage: run.sh OPENAPI_JSON TABLE_CSV, with absolute paths.
set -eu
cd "$(dirname "$0")"
python3.14 -m venv .venv
PATH="$PWD/.venv/bin:$PATH"
pip install --quiet --requirement requirements.txt
openapi-python-client generate --path "$1" --meta none --output-path spanwise_client \
    --overwrite --fail-on-warning
# All but client.py, which is the generator's own and does not pass.
mypy --strict --follow-imports silent example.py spanwise_client/api spanwise_client/models
python example.py "$2" ../records/*.csv
