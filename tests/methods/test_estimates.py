"""Each estimate, alone, is what refuses some request. None of this work is done."""

import numpy as np
import pytest

import spanwise as sw
from spanwise.methods import METHODS, Recut, filling_cost
from spanwise_service.operations.admission import admit, check_filling
from spanwise_service.operations.operation import Operation
from spanwise_service.runtime.refusals import RefusalError
from spanwise_service.runtime.settings import Settings
from tests.samples import points, random_data

L2, P = {"metric": {"name": "l2"}}, {"metric": {"name": "p_distance"}}
QUADRATIC = {"adaptive": "quadratic_per_cluster"}
ONE_RUN = {"n_init": 1, "max_iter": 1}
BETAS = [{"name": "beta", "params": [2, 2 + at]} for at in range(1000)]
# The default time limit, and no other limit in the way.
ONLY_TIME = Settings(max_reply_bytes=2**60, max_memory_bytes=2**60)
ONLY_MEMORY = Settings(max_reply_bytes=2**60, max_memory_bytes=10**9, sync_seconds=1e12)


def model(k, **more):
    prototypes = np.arange(k * 24.0).reshape(k, 12, 2)
    return {"model": {"format": 1, "prototypes": prototypes, **L2, **more}}


def refusal(settings, name, objects, features, options):
    """The code with which that work is refused, or None."""
    data = sw.Intervals.placeholder(objects, features, False)
    data.is_placeholder = False  # so that its objects count as distinct
    try:
        admit(Operation.from_json(METHODS[name], options, {"data": data}), settings)
    except RefusalError as error:
        return error.code


@pytest.fixture(autouse=True)
def two_threads(on_threads):
    on_threads(2, lambda: None)


# A name, a method, its options, and the objects and features that it takes and that it refuses.
TOO_SLOW = [
    ("pairs", "distance", {"form": "condensed"}, (30_000, 100), (100_000, 100)),
    ("search", "distance", {"nearest": 1, **P}, (50_000, 12), (200_000, 12)),
    ("heaps", "distance", {"nearest": 10_000}, (10_001, 1), (40_000, 1)),
    ("merging", "hierarchical", P, (40_000, 1), (130_000, 1)),
    ("measuring", "hierarchical", P, (5000, 1000), (25_000, 1000)),
    ("spanning", "hierarchical", {"linkage": "single", **P}, (40_000, 12), (150_000, 12)),
    ("grouping", "hierarchical", {"strategy": "two_stage"}, (100_000, 100), (2_000_000, 100)),
    ("sampled", "kmeans", {"k": 20}, (2_000_000, 12), (20_000_000, 12)),
    ("iterations", "kmeans", {"k": 20, "tol": 0}, (20_000, 12), (500_000, 12)),
    ("seeding", "kmeans", {"k": 9000, **ONE_RUN}, (20_000, 12), (500_000, 12)),
    ("fuzzy", "kmeans", {"k": 20, "fuzziness": 1.5, **L2}, (10_000, 12), (200_000, 12)),
    ("swapping", "kmeans", {"k": 2, "n_init": 2000, **P}, (500, 1), (4000, 1)),
    ("matrix", "kmeans", {"k": 2, "n_init": 1, **P}, (4000, 1000), (4000, 5000)),
    ("matrices", "kmeans", {"k": 5, **QUADRATIC}, (2000, 30), (2000, 600)),
    ("kernel", "kmeans", {"k": 20, "kernel": "gaussian"}, (200_000, 12), (10**7, 12)),
    ("scanning", "leaders", {}, (2_000_000, 12), (10**8, 12)),
    ("axes", "pca", {}, (1_000_000, 12), (2_000_000, 400)),
    ("labelling", "auto", {}, (1_000_000, 12), (20_000_000, 12)),
    ("choosing", "auto", {}, (2000, 300), (2000, 5000)),
    ("explaining", "kmeans", {"k": 1, "explain": True, **ONE_RUN}, (10**6, 12), (3 * 10**7, 12)),
    ("trimming", "kmeans", {"k": 2, "trim": 0.1}, (10**6, 12), (10**7, 12)),
    ("steps", "mixture", {"k": 20}, (200_000, 12), (5_000_000, 12)),
    ("covariances", "mixture", {"k": 5, "covariance": "full"}, (500, 50), (500, 1000)),
    ("eigenvectors", "spectral", {"k": 8}, (50_000, 1), (1_000_000, 1)),
    ("resamples", "stability", {"k": 8, **P}, (5000, 12), (30_000, 12)),
    ("tuned resamples", "tune", {"by": "stability", "alphas": [0], **P}, (5000, 12), (30_000, 12)),
    ("assigning", "assign", model(5000), (200_000, 12), (5_000_000, 12)),
    ("memberships", "assign", model(1000, fuzziness=2), (100_000, 12), (2_000_000, 12)),
    ("alphas", "tune", P, (5000, 1), (40_000, 1)),
    ("scores", "tune", {"ks": range(2, 202), **L2}, (2000, 10), (2000, 400)),
    ("tuned runs", "tune", {"method": "kmeans", "tol": 0}, (10_000, 12), (200_000, 12)),
    ("exact index", "tune", {"method": "kmeans", "by": "dunn", **ONE_RUN}, (9000, 1), (90_000, 1)),
    (
        "trials",
        "tune",
        {"ks": range(2, 202), "alphas": np.linspace(0, 1, 200), **P},
        None,
        (202, 1),
    ),
    ("shapes", "distance", {"metric": P["metric"] | {"feature_pdfs": BETAS}}, None, (2, 1000)),
    ("preparing", "kmeans", {"k": 1, **ONE_RUN, **L2}, (100_000, 1000), (1_500_000, 1000)),
]
TOO_LARGE = [
    ("cells", "distance", {"form": "condensed"}, (10_000, 1000), (30_000, 1000)),
    ("neighbours", "distance", {"nearest": 1000}, (20_000, 1), (50_000, 1)),
    ("rows", "hierarchical", {}, (2_000_000, 1), (2_900_000, 1)),
    ("memberships", "kmeans", {"k": 2000, "fuzziness": 2, **L2}, (20_000, 1), (100_000, 1)),
    ("search", "hierarchical", {"linkage": "single"}, (1_500_000, 1), (2_500_000, 1)),
    ("prototypes", "kmeans", {"k": 20_000, "n_init": 1}, (20_000, 100), (20_000, 500)),
    ("swapping", "kmeans", {"k": 4000, "n_init": 1, **P}, (4000, 1), (20_000, 1)),
    ("graph", "spectral", {"k": 8, "neighbors": 100}, (20_000, 1), (100_000, 1)),
    ("components", "mixture", {"k": 1000}, (20_000, 1), (100_000, 1)),
    ("covariances", "pca", {"components": 1000}, (10, 1000), (10, 5000)),
    ("assigned cells", "assign", model(1), (100_000, 12), (3_000_000, 12)),
    ("assigned shares", "assign", model(1000, fuzziness=2), (20_000, 12), (100_000, 12)),
]


def cases(rows):
    return pytest.mark.parametrize(
        ("name", "options", "taken", "refused"), [pytest.param(*row, id=at) for at, *row in rows]
    )


@cases(TOO_SLOW)
def test_slow_work_is_refused_and_less_of_it_is_not(name, options, taken, refused):
    if taken:
        assert refusal(ONLY_TIME, name, *taken, options) is None
    assert refusal(ONLY_TIME, name, *refused, options) == "too_slow"


@cases(TOO_LARGE)
def test_large_work_is_refused_and_less_of_it_is_not(name, options, taken, refused):
    assert refusal(ONLY_MEMORY, name, *taken, options) is None
    assert refusal(ONLY_MEMORY, name, *refused, options) == "memory_limit"


@pytest.mark.parametrize("name", METHODS)
def test_every_method_has_a_case_and_a_reply_that_can_be_too_long(name):
    (options, *_) = (row[2] for row in TOO_SLOW if row[1] == name)
    assert refusal(Settings(), name, 6_000_000, 12, options) == "reply_too_large"


@pytest.mark.parametrize(
    ("metric", "objects", "features", "k", "seconds"),
    [
        pytest.param(L2, 2_000_000, 10, 2, 1.5, id="exemplars"),
        pytest.param(L2, 20_000, 1000, 10_000, 10, id="indices"),
        pytest.param(L2, 1_500_000, 1, 1_500_000, 10, id="clusters"),
        pytest.param(P, 100_000, 1000, 2, 10, id="medoids"),
    ],
)
def test_a_new_cut_of_a_stored_tree_has_its_own_estimate(metric, objects, features, k, seconds):
    data = sw.Intervals.placeholder(objects, features, False)
    tree = {"merges": None, "max_k": objects, "linkage": "ward", "strategy": "exact", **metric}
    limit = ONLY_TIME.model_copy(update={"sync_seconds": seconds})
    with pytest.raises(RefusalError, match="too_slow"):
        admit(Operation(Recut(data, tree, k), {"data": data}), limit)


def estimate(data, name, **options):
    return METHODS[name].from_json({"data": data}, options).cost().seconds


SEARCHES = [
    ("distance", {"nearest": 5}),
    ("hierarchical", {"linkage": "single"}),
    ("hierarchical", {"linkage": "ward", **L2}),
]


@pytest.mark.parametrize(("name", "options"), SEARCHES)
def test_an_estimate_knows_how_much_a_search_will_skip(name, options):
    noise, flat = (random_data(100_000, features) for features in (16, 1))
    flat = sw.Intervals.from_pairs(flat.bounds.repeat(16, axis=1))
    outline = sw.Intervals.placeholder(100_000, 16, False)
    assert estimate(noise, name, **options) > 8 * estimate(flat, name, **options)
    assert estimate(outline, name, **options) <= estimate(flat, name, **options)


def test_a_trees_estimate_knows_a_slope_and_copies():
    slope = points(*np.sqrt(np.random.default_rng(0).permutation(30_000)))
    scattered = points(*np.random.default_rng(0).random(30_000))
    copies = scattered[np.arange(30_000) % 500]
    assert estimate(slope, "hierarchical") > 2 * estimate(scattered, "hierarchical")
    assert estimate(copies, "hierarchical") < estimate(scattered, "hierarchical") / 10


def test_a_few_copies_leave_a_wide_trees_estimate_much_as_it_was():
    data = random_data(10_000, 365)
    with_copies = data[np.r_[np.arange(9000), np.arange(1000) % 20]]
    assert estimate(with_copies, "hierarchical") > 0.7 * estimate(data, "hierarchical")


def test_a_feature_of_huge_values_does_not_make_objects_look_like_copies():
    lower = random_data(20_000, 12).lower.copy()
    plain = estimate(sw.Intervals(lower, lower), "hierarchical")
    lower[:, 0] = 1.7e18 + 864e11 * (np.arange(20_000) % 30)
    assert estimate(sw.Intervals(lower, lower), "hierarchical") > plain / 3


def test_an_outline_is_not_refused_for_work_that_copies_would_spare():
    outline = sw.Intervals.placeholder(200_000, 3, False)
    ratings = np.random.default_rng(0).integers(10, size=(200_000, 3))
    real = estimate(sw.Intervals(ratings, ratings), "hierarchical")
    assert estimate(outline, "hierarchical") <= real < 1


def test_a_search_among_other_objects_is_estimated_on_those():
    grouped, noise = random_data(30_000, 40, groups=60), random_data(30_000, 40, seed=1)
    among_noise, among_like = (
        estimate(grouped, "distance", nearest=1, other=other) for other in (noise, grouped)
    )
    assert among_noise > 5 * among_like


@pytest.mark.parametrize("name", ["auto", "tune"])
def test_a_million_objects_fit_in_a_jobs_usual_memory(name):
    data = sw.Intervals.placeholder(1_000_000, 12, False)
    assert METHODS[name].from_json({"data": data}, {}).cost().memory < 2.2e9


def test_a_slow_machine_refuses_what_a_fast_one_takes():
    work = "hierarchical", 40_000, 12, {}
    assert refusal(ONLY_TIME, *work) is None
    assert refusal(ONLY_TIME.model_copy(update={"slowness": 20}), *work) == "too_slow"


def test_assigning_many_patterns_of_gaps_is_refused():
    lower = np.where(np.arange(4095)[:, None] >> np.arange(12) & 1, np.nan, 0)
    limit = ONLY_TIME.model_copy(update={"sync_seconds": 0.1})

    def admit_assigning(lower):
        data = sw.Intervals(lower, lower, missing="keep")
        admit(Operation.from_json(METHODS["assign"], model(1), {"data": data}), limit)

    admit_assigning(lower[[1] * len(lower)])
    with pytest.raises(RefusalError, match="too_slow"):
        admit_assigning(lower)


def test_filling_many_gaps_is_refused_and_filling_few_is_not():
    lower = np.zeros((20_000, 400))
    lower[::20, 0] = np.nan
    check_filling(few := sw.Intervals(lower, lower, missing="keep"), ONLY_TIME)
    assert filling_cost(few).seconds > 0
    lower[:, 0] = np.nan
    with pytest.raises(RefusalError, match="Filling"):
        check_filling(sw.Intervals(lower, lower, missing="keep"), ONLY_TIME)
