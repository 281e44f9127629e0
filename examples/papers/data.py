"""The papers' data sets. Only the oils are ours to ship; see docs/papers.md for the others."""

import os
from pathlib import Path

import spanwise as sw
from spanwise.tables import read_intervals

OILS = Path(__file__).parents[1] / "oils.csv"

_CLASS_COLUMNS = {"oils.csv": "use", "fish.csv": "regime", "china_temperature.csv": "station"}


def reference_file(name: str) -> Path | None:
    folder = os.environ.get("SPANWISE_REFERENCE_DATA")
    return Path(folder, name) if folder and Path(folder, name).exists() else None


def read_table(path: Path) -> sw.Intervals:
    return read_intervals(path, class_column=_CLASS_COLUMNS[path.name]).data
