"""Clients that are generated from openapi.json, by the recipes in examples/clients."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import spanwise as sw
from examples.papers.data import OILS
from tests.live import ROOT, Server, environment, needs

_PROGRAMS = {
    "python": ["python3.14"],
    "typescript": ["npm"],
    "typescript-fetch": ["java", "npm"],
    "go": ["java", "go"],
    "java": ["javac"],
}
_JARS = ["httpmime.jar", "jsr305.jar", "geronimo-annotation-1.3-spec.jar"]


@pytest.fixture(scope="module")
def recipes(tmp_path_factory):
    """One copy for all, so that OpenAPI Generator is installed once."""
    made = shutil.ignore_patterns(".venv", "node_modules", "spanwise_client", "dist")
    copy = tmp_path_factory.mktemp("recipes") / "clients"
    return shutil.copytree(ROOT / "examples" / "clients", copy, ignore=made)


@pytest.fixture(scope="module")
def document(recipes):
    """Without `warnings`, so that replies hold a field that is new to the clients."""
    document = json.loads((ROOT / "openapi.json").read_text())
    for schema in document["components"]["schemas"].values():
        if schema.get("properties", {}).pop("warnings", None):
            schema["required"].remove("warnings")
    (recipes / "openapi.json").write_text(json.dumps(document))
    return recipes / "openapi.json"


@pytest.fixture(scope="module")
def keyed_server():
    with Server(api_keys="ann:key") as server:
        yield server
        assert "Traceback" not in server.log


@pytest.mark.parametrize("language", _PROGRAMS)
def test_a_generated_client_type_checks_and_runs(language, recipes, document, keyed_server, oils):
    for program in _PROGRAMS[language]:
        needs(program)
    if language == "java" and not all(Path("/usr/share/java", jar).exists() for jar in _JARS):
        pytest.skip(f"/usr/share/java lacks one of {_JARS}")
    command = [recipes / language / "run.sh", document, OILS]
    # Java starts sooner without its optimising compiler.
    env = environment(url=keyed_server.url, key="key", JAVA_TOOL_OPTIONS="-XX:TieredStopAtLevel=1")
    ran = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
    assert ran.returncode == 0, ran.stdout[-2000:] + ran.stderr
    tree = sw.hierarchical(oils, sw.Metric("p_distance", alpha=0.1), k=4)
    partition, cut = (" ".join(map(str, each.labels)) for each in (sw.kmeans(oils, 2), tree))
    assert ran.stdout.splitlines()[-9:] == [
        f"k-means: {partition}",
        f"assigned: {partition}",
        f"tree: {cut}",
        f"accuracy: {tree.quality.accuracy:.2f}",
        "download: id,label",
        "last event: succeeded",
        "stations: North_Hill; North_Pier; South_Hill; South_Pier",
        "cells: -8.5..6.5 50..85 -4.5..8.5 null 9.5..29.5 20..55 12.5..31.5 30..65",
        "filled: 0 0 1 1",
    ]
