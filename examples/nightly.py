"""A nightly service: fit once, and then each night label new objects, flag strays, and refit.

Run it as `python examples/nightly.py MODEL.json`.
"""

import json
import sys
from pathlib import Path

import numpy as np

import spanwise as sw
from spanwise import tables

STATIONS = Path(__file__).with_name("stations.csv")


def read_year(year: int, missing: str) -> sw.Intervals:
    where = [f"date>={year}-01", f"date<={year}-12"]
    return tables.aggregate(
        STATIONS, "station", date_column="date", where=where, missing=missing
    ).data


def main(saved: Path) -> None:
    first = sw.kmeans(read_year(2022, "error"), 3)
    saved.write_text(json.dumps(first.model.to_dict()))
    for label, sentence in enumerate(first.explanation.sentences):
        print(f"{label}: {sentence}")

    # The next year lacks July at three stations, and one station has begun to send Fahrenheit.
    model = sw.Model.from_dict(json.loads(saved.read_text()))
    sent = read_year(2023, "keep")
    bounds = sent.bounds.copy()
    bounds[-1] = bounds[-1] * 1.8 + 32
    mean, std = sent.mean.copy(), sent.std.copy()
    mean[-1], std[-1] = mean[-1] * 1.8 + 32, std[-1] * 1.8
    new = sw.Intervals.from_pairs(
        bounds, mean, std, ids=sent.ids, features=sent.features, missing="keep"
    )
    found = sw.assign(new, model)
    print("labels:", *found.labels)
    print("flagged:", ", ".join(new.ids[at] for at in found.outliers))

    # Refit without those, from the saved prototypes, so that each cluster keeps its number.
    sound = new[np.delete(np.arange(len(new)), found.outliers)].without_gaps("neighbors")
    second = sw.kmeans(sound, init_model=model)
    saved.write_text(json.dumps(second.model.to_dict()))
    print("labels:", *second.labels)
    print("drift:", *second.drift.round(1))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
