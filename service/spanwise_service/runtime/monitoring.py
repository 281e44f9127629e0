"""This process's Prometheus metrics. No label takes a value that a caller chose."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300, 1800, 10_800)

REQUESTS = Counter("spanwise_requests", "Requests answered.", ["method", "route", "status"])
REQUEST_SECONDS = Histogram(
    "spanwise_request_seconds",
    "Until the reply's last byte.",
    ["method", "route"],
    buckets=_SECONDS,
)
QUEUE_DEPTH = Gauge("spanwise_queue_depth", "Jobs that wait, in the whole deployment.")
RUNNING_JOBS = Gauge("spanwise_running_jobs", "Jobs that run, in the whole deployment.")
JOB_WAIT_SECONDS = Histogram(
    "spanwise_job_wait_seconds", "From a job's submission to a start.", ["kind"], buckets=_SECONDS
)
JOB_SECONDS = Histogram(
    "spanwise_job_seconds", "From a job's start to its end.", ["kind", "outcome"], buckets=_SECONDS
)
PART_SECONDS = Histogram(
    "spanwise_part_seconds",
    "One attempt at a part of a job.",
    ["kind", "outcome"],
    buckets=_SECONDS,
)
