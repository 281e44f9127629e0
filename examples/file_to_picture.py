"""From a file to a picture: `python examples/file_to_picture.py oils.svg`."""

import sys
from pathlib import Path

import spanwise as sw
from spanwise import plots, tables

data = tables.read_intervals(Path(__file__).with_name("oils.csv"), class_column="use").data
tree = sw.hierarchical(data, sw.Metric("p_distance", alpha=0.1, pdf="normal"), k=4)
figure = plots.draw(data, labels=tree.labels, merges=tree.merges, metric=tree.metric)

target = Path(sys.argv[1] if len(sys.argv) > 1 else "oils.svg")
target.write_bytes(plots.render(figure, target.suffix[1:]))
print(f"Drew {target}. {tree.quality}")
