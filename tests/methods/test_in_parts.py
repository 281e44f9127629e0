"""No reply depends on the number of parts. tests/jobs/test_parts.py has them on workers."""

import orjson
import pytest

import spanwise as sw
from spanwise.methods import METHODS, Parts
from spanwise_service.runtime.encoding import json_pieces
from tests.samples import random_data

P = {"metric": {"name": "p_distance"}}
GROUPED, NOISE = random_data(2300, 2, groups=9), random_data(700, 5, moments=True)
TIED = sw.Intervals.from_pairs(GROUPED.bounds.round())
MANY = random_data(140_000, 1)
CASES = {
    "square": ("distance", {"data": NOISE[:200]}, {}),
    "condensed": ("distance", {"data": NOISE[:200]}, {"form": "condensed"}),
    "one object": ("distance", {"data": NOISE[:1]}, {"form": "condensed"}),
    "across": ("distance", {"data": NOISE[:90], "other": NOISE[5:]}, {}),
    "by search": ("distance", {"data": TIED}, {"nearest": 4}),
    "by all pairs": ("distance", {"data": TIED[:700]}, {"nearest": 100, **P}),
    "large heaps": ("distance", {"data": NOISE}, {"nearest": 150}),
    "among others": ("distance", {"data": GROUPED, "other": TIED}, {"nearest": 3}),
    "few among others": ("distance", {"data": GROUPED[:9], "other": TIED}, {"nearest": 3}),
    "trees": ("tune", {"data": NOISE[:80]}, {"alphas": [0, 0.5, 1], **P}),
    "further ks": ("tune", {"data": random_data(300, 6, groups=14)}, {"method": "kmeans"}),
    "resamples": ("tune", {"data": NOISE[:60]}, {"by": "stability", "ks": [2, 3]}),
    "auto": ("auto", {"data": GROUPED[:90]}, {}),
    "assign": ("assign", {"data": MANY}, {"model": None}),
}


class Counting(Parts):
    most = 0

    def run(self, count, compute, progress):
        self.most = max(self.most, count)
        return super().run(count, compute, progress)


@pytest.mark.parametrize("case", CASES)
def test_a_reply_is_the_same_bytes_in_any_number_of_parts(case):
    name, sets, options = CASES[case]
    if name == "assign":
        options = {"model": sw.mixture(MANY[:99], 2).model.to_dict()}
    replies, shares = [], []
    for wanted in (1, 3, 50):
        call = METHODS[name].from_json(sets, options)
        call.parts = Counting(wanted)
        replies.append(b"".join(json_pieces(call.compute_reply(shares.append))))
    assert replies[0] == replies[1] == replies[2]
    assert orjson.loads(replies[0])["ids"]
    assert call.parts.most > 1 or case in ("one object", "few among others", "resamples")
    assert 0 <= min(shares) <= max(shares) <= 1 + 1e-9
