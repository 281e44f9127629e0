#!/bin/sh
# Generates a client from an OpenAPI document, compiles the example with it, and runs that.
# Usage: run.sh OPENAPI_JSON TABLE_CSV, with absolute paths.
set -eu
cd "$(dirname "$0")"
../generate.sh "$1" --generator-name java --library native \
    --additional-properties openApiNullable=false
# In place of Maven: the generator's own jar holds Jackson and HttpClient, and Debian has the rest.
jars=/usr/share/java
CLASSPATH="dist:$(find ../.venv/lib -name openapi-generator.jar):$jars/httpmime.jar"
export CLASSPATH="$CLASSPATH:$jars/jsr305.jar:$jars/geronimo-annotation-1.3-spec.jar"
find spanwise_client/src/main -name '*.java' -exec javac -encoding UTF-8 -d dist Example.java {} +
java Example "$2" ../records/*.csv
