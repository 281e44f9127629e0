"""A method that is declared in one file reaches every interface."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.jobs.calls import result, submit
from tests.live import ROOT, Server, environment
from tests.service.test_errors import problem_of

TOY = [sys.executable, str(Path(__file__).with_name("toy.py"))]
PATH = "/cluster/bands"
# By lower bound the bands are ab and cd, and by upper bound ac and bd.
DATA = {"intervals": [[[0, 5]], [[1, 20]], [[2, 6]], [[3, 21]]], "ids": list("abcd")}
BODY = {"data": DATA, "k": 2, "side": "upper"}
TABLE = "id,label,level\na,0,5.0\nb,1,20.0\nc,0,6.0\nd,1,21.0\n"


@pytest.fixture(scope="module")
def toy():
    with Server([*TOY, "serve"]) as server:
        yield server.client
        assert "Traceback" not in server.log


def test_from_python():
    code = f"""
import spanwise as sw
from tests.methods.toy import bands
data = sw.Intervals.from_pairs({DATA["intervals"]})
assert bands(data, 2).labels.tolist() == [0, 0, 1, 1]
found = bands(data, k=2, side="upper")
assert sw.assign(data, found.model).labels.tolist() == found.to_frame()["label"].tolist()
assert "side: The bound that ranks the objects. Default lower." in bands.__doc__
print(sw.tune(data, method="bands", side="upper").best.labels.tolist())
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT) == b"[0, 1, 0, 1]\n"


def test_over_http(toy):
    reply = toy.post(PATH, json=BODY | {"plot": "levels"}).json()
    assert (reply["labels"], reply["levels"]) == ([0, 1, 0, 1], [5, 20, 6, 21])
    assert reply["quality"]["silhouette"] > 0.8
    assert "Levels in order" in reply["svg"]
    tuning = {"data": DATA, "method": "bands", "side": "upper"}
    assert toy.post("/cluster/tune", json=tuning).json()["best"]["labels"] == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("fields", "status", "words"),
    [
        ({"k": 51}, 422, "k: must be at most 50"),
        ({"weights": [11]}, 422, "weights[0]: must be a number up to 10"),
        ({"k": 5}, 422, "k: is more than the number of objects"),
        ({"side": "middle"}, 422, "side: must be 'lower' or 'upper'"),
        ({"plot": "dendrogram"}, 422, "Use one of: levels, boxes"),
        ({"data": {"intervals": [[[0, 1]]] * 20_000}}, 413, "about 20 s"),
    ],
)
def test_its_limits_checks_and_estimate_hold(toy, fields, status, words):
    assert words in problem_of(toy.post(PATH, json=BODY | fields), status)["detail"]


def test_in_the_openapi_document(toy):
    document = toy.get("/openapi.json").json()
    schemas = document["components"]["schemas"]
    assert {PATH, f"/jobs{PATH}", "/jobs/{job_id}/result/bands"} <= document["paths"].keys()
    assert schemas["BandRequest"]["required"] == ["k"]
    assert schemas["Side"]["enum"] == ["lower", "upper"]
    assert schemas["BandReply"]["properties"]["levels"]["description"].startswith("Each object")
    assert "bands" in schemas["Method"]["enum"]
    assert "levels" in schemas["PlotKind"]["enum"]


def test_as_a_job_with_a_download_and_a_plot(toy):
    job = submit(toy, BODY, PATH)
    assert result(toy, job).json() == toy.post(PATH, json=BODY).json()
    assert toy.get(f"{job}/download").text == TABLE
    assert "Levels in order" in toy.get(f"{job}/plot").text
    assert toy.get(f"{job}/plot?kind=boxes&format=png").content.startswith(b"\x89PNG")


def test_from_the_command_line(tmp_path):
    (tmp_path / "data.json").write_text(json.dumps(DATA))
    options = [
        "--method",
        "bands",
        "--k",
        "2",
        "--side",
        "upper",
        "--method-weights",
        "-2",
        "--plot",
        "levels.svg",
    ]
    command = [*TOY, "cluster", "data.json", *options, "--save-model", "model.json"]
    assert subprocess.check_output(command, cwd=tmp_path, env=environment(), text=True) == TABLE
    assert "Levels in order" in (tmp_path / "levels.svg").read_text()
    assert len(json.loads((tmp_path / "model.json").read_text())["prototypes"]) == 2


def test_large_inline_data_are_estimated_once():
    code = """
from tests.methods.toy import BandMethod, methods
from spanwise_service.cli import app
BandMethod.cost = lambda self: print("estimating", len(self.data), flush=True) or methods.Cost()
app()
"""
    body = {"data": {"intervals": [[[at, at]] for at in range(6000)]}, "k": 2}
    with Server([sys.executable, "-c", code, "serve"], cwd=ROOT) as server:
        assert server.client.post(PATH, json=body).is_success
        assert server.log.count("estimating 6000") == 1
