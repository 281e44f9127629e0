"""Draws the tutorial's pictures, by running the tutorial. `make reference` runs it."""

import doctest
from pathlib import Path

from spanwise import plots

DOCS = Path(__file__).parent
PICTURES = ("tutorial-tree.png", "tutorial-tuning.png", "stations.png")

names, figures = {}, []
for example in doctest.DocTestParser().get_examples((DOCS / "tutorial.md").read_text()):
    if example.exc_msg is None:
        exec(example.source, names)
    if example.source.startswith("figure ="):
        figures.append(names["figure"])
for name, figure in zip(PICTURES, figures, strict=True):
    (DOCS / name).write_bytes(plots.render(figure, "png"))
