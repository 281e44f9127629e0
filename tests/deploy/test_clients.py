"""Clients that are generated from openapi.json, by the recipes in examples/clients."""

import shutil
import subprocess

import pytest

import spanwise as sw
from examples.papers.data import OILS
from tests.live import ROOT, environment, needs


@pytest.mark.parametrize(("language", "program"), [("python", "python3"), ("typescript", "npm")])
def test_a_generated_client_type_checks_and_runs(language, program, server, oils, tmp_path):
    needs(program)
    folder = shutil.copytree(ROOT / "examples" / "clients" / language, tmp_path / "client")
    command, env = [folder / "run.sh", ROOT / "openapi.json", OILS], environment(url=server.url)
    ran = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    tree = sw.hierarchical(oils, sw.Metric("p_distance", alpha=0.1), k=4)
    partition, cut = (" ".join(map(str, each.labels)) for each in (sw.kmeans(oils, 2), tree))
    assert ran.stdout.splitlines()[-5:] == [
        f"k-means: {partition}",
        f"assigned: {partition}",
        f"tree: {cut}",
        f"accuracy: {tree.quality.accuracy:.2f}",
        "download: id,label",
    ]
