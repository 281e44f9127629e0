"""How fast this machine is, beside the one on which the estimates were fitted."""

import statistics
import time

import numpy as np

import spanwise as sw
from spanwise.methods import METHODS, no_progress
from spanwise_service.operations.operation import Operation

# Arithmetic, a tree's scattered reads, and many small steps.
_TRIALS = {"distance": {"nearest": 5}, "hierarchical": {"k": 8}, "kmeans": {"k": 8, "n_init": 4}}
_OBJECTS, _FEATURES, _REPEATS = 1000, 12, 3
_USUAL_RATIO = 0.8  # of their times to their estimates, on that machine


def measure_slowness() -> float:
    """Times a few small calls against their estimates. Nothing else may be computing.

    It takes one thread's processor time, so that other programs on the machine do not count.
    """
    lower, widths = np.random.default_rng(0).random((2, _OBJECTS, _FEATURES))
    sets, threads = {"data": sw.Intervals(lower, lower + widths)}, sw.get_threads()
    sw.set_threads(1)
    try:
        calls = [Operation.from_json(METHODS[name], given, sets) for name, given in _TRIALS.items()]
        ratios = [
            min(_seconds(call) for _ in range(_REPEATS)) / call.cost.seconds for call in calls
        ]
    finally:
        sw.set_threads(threads)
    return statistics.geometric_mean(ratios) / _USUAL_RATIO


def _seconds(call: Operation) -> float:
    start = time.thread_time()
    call.method.compute_reply(no_progress)
    return time.thread_time() - start
