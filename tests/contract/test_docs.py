"""The manual's examples run, and say what really comes out."""

import doctest
import json
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from docs import make_reference
from spanwise.file_options import IntervalOptions, RecordOptions
from spanwise.options import options_of
from spanwise.tables import aggregate
from spanwise_service.runtime.refusals import STATUS_BY_CODE
from spanwise_service.runtime.settings import Settings
from tests.live import ROOT, environment, needs
from tests.samples import as_json


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize(
    "page",
    ["README.md", "docs/library.md", "docs/data.md", "docs/outputs.md", "docs/explaining.md"],
)
def test_python_examples_hold_their_assertions(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert blocks(page, "python")
    for code in blocks(page, "python"):
        assert "assert" in code
        exec(code, {})


def test_the_tutorial_says_what_comes_out(monkeypatch):
    monkeypatch.chdir(ROOT)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    failed, tried = doctest.testfile("docs/tutorial.md", module_relative=False, optionflags=flags)
    assert (failed, tried > 20) == (0, True)


@pytest.mark.parametrize("file", make_reference.PAGES)
def test_the_reference_is_not_stale(file):
    assert (ROOT / "docs" / file).read_text() == make_reference.page(file), "run `make reference`"


def test_the_readmes_reply_is_the_real_one(client):
    path, file = re.search(r"curl \S+:8000(\S+) .* @(\S+)", blocks("README.md", "sh")[1]).groups()
    reply = client.post(path, content=(ROOT / file).read_bytes()).json()
    shown = json.loads(blocks("README.md", "json")[0])
    assert shown.items() <= reply.items()


def test_the_shell_examples_run(server, tmp_path):
    needs("curl")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    pages = [
        "README.md",
        "docs/data.md",
        "docs/outputs.md",
        "docs/jobs.md",
        "docs/explaining.md",
        "docs/tutorial.md",
    ]
    text = "".join(block for page in pages for block in blocks(page, "sh")).replace("\\\n", "")
    lines, job = re.findall(r"^(?:curl|(?:.venv/bin/)?spanwise) .*", text, re.MULTILINE), ""
    assert len(lines) >= 6
    outputs = [""]
    for line in lines:
        line = line.replace("http://127.0.0.1:8000", server.url).replace("/jobs/ID", job)
        if '"ID"' in line:
            line = line.replace("ID", json.loads(outputs[-1])["id"])
        line = line.replace("curl", "curl --fail --noproxy '*'")
        line = re.sub(
            "^(.venv/bin/)?spanwise", str(Path(sys.executable).with_name("spanwise")), line
        )
        outputs.append(
            subprocess.check_output(line, shell=True, cwd=tmp_path, env=environment(), text=True)
        )
        job = job or "".join(re.findall(r"location: (/jobs/\w+)", outputs[-1]))
    assert outputs[2].startswith(blocks("README.md", "csv")[0])
    assert json.loads(outputs[4])["labels"] == [0] * 9 + [1] * 9 + [2] * 9
    assigned = pl.read_csv(outputs[-3].encode())["label"].to_list()
    assert assigned == json.loads(outputs[-1])["labels"][::3] == [0] * 3 + [1] * 3 + [2] * 3
    assert all(
        (tmp_path / name).exists()
        for name in ("stations.png", "oils.png", "years.csv", "after.html")
    )


def test_the_stations_are_what_their_script_prints():
    printed = subprocess.check_output([sys.executable, ROOT / "examples/make_stations.py"])
    assert printed == (ROOT / "examples/stations.csv").read_bytes()


def test_the_stations_as_json_are_their_quarters():
    by_quarter = {"date_column": "date", "objects_per": "year", "features_per": "quarter"}
    data = aggregate(ROOT / "examples/stations.csv", "station", **by_quarter).data
    shown = json.loads((ROOT / "examples/stations.json").read_text())["data"]
    assert shown.items() <= as_json(data).items()


def test_every_option_for_files_is_documented():
    names = {
        option.name for kind in (IntervalOptions, RecordOptions) for option in options_of(kind)
    }
    assert [name for name in names if f"`{name}`" not in (ROOT / "docs/data.md").read_text()] == []


def test_every_link_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
            assert anchor in [title.lower().replace(" ", "-") for title in headings], (page, anchor)


def test_the_api_pages_request_runs(client):
    assert client.post("/distance", content=blocks("docs/api.md", "json")[0]).status_code == 200


def test_every_setting_and_error_code_is_documented():
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    names = [*map(str.upper, Settings.model_fields), *STATUS_BY_CODE.keys() - {"internal_error"}]
    assert [name for name in names if f"`{name}`" not in manual] == []
