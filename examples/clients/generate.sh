#!/bin/sh
# Installs OpenAPI Generator beside this script, and writes a client to ./spanwise_client.
# Usage: generate.sh OPENAPI_JSON --generator-name NAME [OPTION...]
set -eu
tools="$(dirname "$0")/.venv"
[ -d "$tools" ] || python3 -m venv "$tools"
"$tools/bin/pip" install --quiet openapi-generator-cli==7.29.0
rm -rf spanwise_client
"$tools/bin/openapi-generator-cli" generate --output spanwise_client --input-spec "$@"
