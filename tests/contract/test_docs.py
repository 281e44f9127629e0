"""The manual's examples run, and say what really comes out."""

import json
import re
from pathlib import Path

import pytest

from spanwise_service.errors import STATUS_BY_CODE
from spanwise_service.settings import Settings

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize(
    "page", ["README.md", "docs/library.md", "docs/data.md", "docs/outputs.md"]
)
def test_python_examples_hold_their_assertions(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    (code,) = blocks(page, "python")
    assert "assert" in code
    exec(code, {})


def test_the_readmes_reply_is_the_real_one(client):
    path, file = re.search(r"curl \S+:8000(\S+) .* @(\S+)", blocks("README.md", "sh")[1]).groups()
    reply = client.post(path, content=(ROOT / file).read_bytes()).json()
    shown = json.loads(blocks("README.md", "json")[0])
    assert reply.pop("quality") == pytest.approx(shown.pop("quality"), abs=1e-4)
    assert shown.items() <= reply.items()


def test_the_api_pages_request_runs(client):
    assert client.post("/distance", content=blocks("docs/api.md", "json")[0]).status_code == 200


def test_every_setting_and_error_code_is_documented():
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    names = [*map(str.upper, Settings.model_fields), *STATUS_BY_CODE.keys() - {"internal_error"}]
    assert [name for name in names if f"`{name}`" not in manual] == []
