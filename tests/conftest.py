import gc
import os
from contextlib import ExitStack

import pytest
from hypothesis import settings

import spanwise as sw
from examples.papers.data import OILS, read_table
from tests.backends import Postgres, SeaweedS3, find_program
from tests.live import ROOT, Server, environment
from tests.warm.forking import can_fork, warm_parent

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


def pytest_configure(config):
    if not can_fork():  # the processes that xdist starts share this one
        stack = ExitStack()
        config.add_cleanup(stack.close)
        stack.enter_context(warm_parent(ROOT, environment()))


def pytest_collection_modifyitems(items):
    """The slow folders first, so that the test processes end together."""
    places = {"deploy": 0, "jobs": 1, "service": 2}
    items.sort(key=lambda item: places.get(item.path.parent.name, len(places)))


def pytest_collection_finish():
    gc.freeze()  # the imports leave so many objects that each full collection is slow


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("SPANWISE_FORBID_SKIPS"):
        report.outcome, report.longrepr = "failed", f"CI must skip nothing. {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def oils():
    return read_table(OILS)


@pytest.fixture(scope="module")
def server():
    """For one file, since a start costs less than polling the queue for the rest of the run."""
    with Server() as running:
        yield running
        assert "Traceback" not in running.log


@pytest.fixture
def client(server):
    return server.client


@pytest.fixture
def on_threads():
    """Calls a function with the number of threads set."""
    before = sw.get_threads()

    def call(threads, function):
        sw.set_threads(threads)
        return function()

    yield call
    sw.set_threads(before)


def _running(backend):
    if not find_program(backend.program):
        pytest.skip(f"{backend.__name__} is not installed: no `{backend.program}` on the PATH")
    with backend() as running:
        yield running


@pytest.fixture(scope="session")
def postgres():
    yield from _running(Postgres)


@pytest.fixture(scope="module")
def s3():
    yield from _running(SeaweedS3)
