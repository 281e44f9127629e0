"""Which jobs this release can run, while workers of several releases share one queue."""

from importlib.metadata import version

from packaging.version import Version

from spanwise.methods import METHODS
from spanwise_service.jobs.job_records import Record
from spanwise_service.schemas.job_schemas import AGGREGATE
from spanwise_service.storage import FORMAT

RELEASE = version("spanwise")


def is_newer(release: str | None, other: str = RELEASE) -> bool:
    """Whether `release` came after the `other`. None stands for one that left no record."""
    return release is not None and Version(release) > Version(other)


def can_run(job: Record) -> bool:
    """Whether it knows the kind and the format of a `job`, and any parts that it has."""
    is_known = job.kind in (*METHODS, AGGREGATE) and job.format <= FORMAT
    return is_known and not (job.step and is_newer(job.step["release"]))
