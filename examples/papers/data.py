"""The papers' data sets. Only the oils are ours to ship; see docs/papers.md for the others."""

import csv
import os
from pathlib import Path

import spanwise as sw

OILS = Path(__file__).parents[1] / "oils.csv"


def reference_file(name: str) -> Path | None:
    folder = os.environ.get("SPANWISE_REFERENCE_DATA")
    return Path(folder, name) if folder and Path(folder, name).exists() else None


def read_table(path: Path) -> sw.Intervals:
    """Ids first, classes last, and between them columns named x_min and x_max."""
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    starts = [place for place, name in enumerate(header) if name.endswith("_min")]
    return sw.Intervals.from_pairs(
        [[[float(row[place]), float(row[place + 1])] for place in starts] for row in rows],
        ids=[row[0] for row in rows],
        features=[header[place].removesuffix("_min") for place in starts],
        classes=[row[-1] for row in rows],
    )
