"""Threads, progress and compilation."""

import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

import spanwise as sw
from tests.samples import LINKAGES, random_data

DATA = random_data(3000, 12, groups=5)
LARGE = random_data(9000, 2, groups=5)
L2 = sw.Metric("l2")
WORK = {
    "pdist": lambda **options: sw.pdist(DATA, sw.Metric("p_distance"), **options),
    "cdist": lambda **options: sw.cdist(DATA, DATA, **options),
    "kmeans": lambda **options: [c.prototype for c in sw.kmeans(DATA, 7, **options).clusters],
    "means": lambda **options: sw.kmeans(DATA, 7, L2, **options).model.remainders,
    "medoids": lambda **options: sw.kmeans(DATA, 7, prototype="medoid", n_init=3, **options).labels,
    "adaptive": lambda **options: sw.kmeans(DATA, 4, adaptive="global", **options).feature_weights,
    "fuzzy": lambda **options: (
        sw.kmeans(DATA, 5, L2, fuzziness=1.5, n_init=2, **options).memberships
    ),
    "sampled": lambda **options: sw.kmeans(LARGE, 7, **options).model.prototypes.bounds,
    "boruvka": lambda **options: sw.hierarchical(LARGE, linkage="single", **options).merges,
    "rounds": lambda **options: sw.hierarchical(LARGE, L2, "ward", **options).merges,
    "nearest": lambda **options: sw.nearest(DATA, 5, **options),
    "assign": lambda **options: sw.assign(DATA, sw.kmeans(DATA, 99, n_init=1).model, **options)[:2],
    "two_stage": lambda **options: sw.hierarchical(DATA, strategy="two_stage", **options).merges,
    "tune": lambda **options: repr(sw.tune(DATA, ks=[3, 5], **options).table),
} | {
    linkage: lambda name=linkage, **options: sw.hierarchical(DATA, None, name, **options).merges
    for linkage in LINKAGES
}
each_work = pytest.mark.parametrize("work", WORK.values(), ids=WORK)


def run_python(code, **env):
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, text=True, env=os.environ | env, timeout=300).strip()


@each_work
def test_any_number_of_threads_gives_the_same_bits(work, on_threads):
    alone = on_threads(1, work)
    for threads in (2, 7):
        assert_array_equal(on_threads(threads, work), alone)


def test_concurrent_callers_get_their_own_results():
    expected = [work() for work in WORK.values()]
    with ThreadPoolExecutor(len(WORK)) as pool:
        for ours, alone in zip(pool.map(lambda work: work(), WORK.values()), expected, strict=True):
            assert_array_equal(ours, alone)


@each_work
def test_progress_rises_to_1_and_can_stop_the_work(work):
    shares = []
    work(progress=shares.append)
    assert shares == sorted(shares)
    assert shares[0] >= 0
    assert shares[-1] == 1

    def stop(share):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        work(progress=stop)


def test_a_forked_process_can_compute():
    code = """
import multiprocessing, spanwise as sw
from tests.samples import random_data
def total(): return sw.pdist(random_data(2000)).sum()
before = total()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply(total) == before)
"""
    assert run_python(code) == "True"


def test_a_result_can_be_pickled_for_another_process(tmp_path):
    tree, result = sw.hierarchical(DATA, sw.Metric("p_distance")), sw.kmeans(DATA, 3)
    (tmp_path / "saved").write_bytes(pickle.dumps((tree, result)))
    code = f"""
import pathlib, pickle
tree, result = pickle.loads(pathlib.Path({str(tmp_path)!r}, "saved").read_bytes())
print(tree.cut(k=2).quality, result.quality)
"""
    assert run_python(code) == f"{tree.cut(k=2).quality} {result.quality}"


def test_nothing_is_compiled_after_warming_up_or_with_a_warm_cache():
    sw.warm_up()
    code = """
import pickle, numpy as np, spanwise as sw
from numba.core import event
from tests.samples import LINKAGES, METRICS, SCALES, points, random_data, suits
with event.install_recorder("numba:run_pass") as compiled:
    sw.warm_up()
with event.install_recorder("numba:compiler_lock") as loaded:
    sets = [points(3), points(0, 0, 0, 1, 2), random_data(1100, 9, moments=True)]
    sets += [sw.Intervals(*[np.asfortranarray(abs(sets[2].lower[:9]))] * 4)]
    for data in sets + [pickle.loads(pickle.dumps(sets[1]))]:
        k = min(3, len(data))
        for spec, scale in zip(METRICS, SCALES * 9):
            if not suits(spec, data):
                continue
            metric = sw.Metric(**spec, scale=scale)
            sw.pdist(data, metric), sw.cdist(data, pickle.loads(pickle.dumps(data)), metric)
            for linkage in LINKAGES:
                tree = sw.hierarchical(data, metric, linkage, k=1)
                tree.leaf_order, tree.clusters, tree.warnings, tree.cut(height=0.5).quality
            if metric.centre is not None:
                sw.kmeans(data, k, metric, prototype="pooled").clusters
                sw.kmeans(data, k, metric, init=range(k)).clusters
            sw.nearest(data, 1, metric, other=data)
            sw.tune(data, metric, ks=[k], alphas=metric.alpha and [1])
            sw.leaders(data, metric).model, sw.pca(data, scale=scale)
            ways = [{}] + [{"adaptive": "global"}] * (not metric.definition.on_shadows)
            if metric.definition.term.form:
                ways += [{"kernel": "gaussian"}, {"adaptive": "quadratic_per_cluster"}]
                ways += [{"fuzziness": 3, "adaptive": "quadratic_global", "max_iter": 2}]
            for more in ways:
                result = sw.kmeans(data, k, metric, n_init=1, **more)
                sw.assign(data, result.model), result.quality, result.warnings
                sw.assign(data, sw.Model.from_dict(result.model.to_dict()))
    large, shapes = random_data(4200), ["beta", sw.Shape("histogram", [1]), "normal"]
    for metric in (None, sw.Metric("p_distance", feature_pdfs=shapes)):
        sw.hierarchical(large, metric, strategy="two_stage", k=2).quality
        sw.kmeans(large, 2, metric, n_init=1, prototype="medoid").quality
    larger = random_data(9000, 2, groups=9)
    sw.kmeans(larger, 3), sw.nearest(larger, 2), sw.nearest(larger, 2, other=larger)
    sw.hierarchical(larger), sw.hierarchical(larger[np.arange(9000) // 3], None, "ward")
    sw.hierarchical(larger, "l2", "single"), sw.hierarchical(larger, "l2", "ward")
print(len(compiled.buffer), len(loaded.buffer))
"""
    assert run_python(code) == "0 0"


def test_processes_that_fill_one_cache_at_once_each_get_their_own_signature(tmp_path):
    code = """
import numpy as np
from spanwise._engine.groups import first_appearances
print(first_appearances(np.array([5, 3, 5, 9], "{}"))[0])
"""
    kinds = ["int8", "uint16", "int32", "int64"]
    with ThreadPoolExecutor(len(kinds)) as pool:
        for _ in ("compiling", "loading"):
            run = partial(run_python, NUMBA_CACHE_DIR=str(tmp_path))
            assert set(pool.map(run, map(code.format, kinds))) == {"[0 1 0 2]"}
    assert len(list(tmp_path.rglob("groups._label*"))) == len(kinds)


@pytest.mark.lengthy
def test_a_cached_kernel_sees_a_change_in_another_file(tmp_path):
    package = shutil.copytree(
        Path(sw.__file__).parent, tmp_path / "spanwise", ignore=shutil.ignore_patterns("__py*")
    )
    code = """
import spanwise as sw
print(sw.pdist(sw.Intervals([[0], [1]], [[0], [3]]), sw.Metric("l1"))[0])
"""
    assert run_python(code, PYTHONPATH=str(tmp_path)) == "4.0"
    terms = package / "metrics" / "terms.py"
    terms.write_text(terms.read_text().replace("y[0]) + abs(x[1]", "y[0]) + 2 * abs(x[1]"))
    assert run_python(code, PYTHONPATH=str(tmp_path)) == "7.0"


def test_a_cached_kernel_sees_a_change_in_a_file_with_no_kernel(tmp_path):
    package = shutil.copytree(
        Path(sw.__file__).parent, tmp_path / "spanwise", ignore=shutil.ignore_patterns("__py*")
    )
    (package / "constant.py").write_text("VALUE = 1")
    (package / "user.py").write_text(
        "from spanwise._engine.compilation import kernel\nfrom spanwise.constant import VALUE\n"
        "@kernel\ndef value(): return VALUE"
    )
    code = "from spanwise.user import value; print(value())"
    assert run_python(code, PYTHONPATH=str(tmp_path)) == "1"
    (package / "constant.py").write_text("VALUE = 22")
    assert run_python(code, PYTHONPATH=str(tmp_path)) == "22"
