"""Which of the papers' claims we reproduce, as docs/papers.md states it."""

from examples.papers import guo_chen_li, ouyang_sethi, skew
from tests.samples import reference_table


def failures(claims):
    return [claim.subject for claim in claims if not claim.reproduced]


def test_oils(oils):
    assert failures(ouyang_sethi.oils(oils)) == [
        "Oils, normal p_distance at α = 0.2",
        "Oils, hausdorff",
    ]


def test_fish():
    claims = list(ouyang_sethi.fish(reference_table("fish.csv")))
    assert claims[0].ours == "{1,2,3} {4,7,8,10} {5,6} {9,11,12}, entropy 0.2500"
    assert failures(claims) == ["Fish, hausdorff"]


def test_temperatures():
    row, best, ahead = ouyang_sethi.temperatures(reference_table("china_temperature.csv"))
    assert row.ours.split()[::9] == ["0.3176", "0.4735"]
    assert best.ours == "α = 0.4, entropy 0.3031"
    assert ahead.ours == "0 of 10; hausdorff 0.2919"


def test_the_mu_sigma_example():
    assert failures(guo_chen_li.example()) == []


def test_mu_sigma_sees_skew_where_hausdorff_cannot():
    assert failures(skew.simulation(repeats=1)) == []
