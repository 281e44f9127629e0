"""Completes a result that release 0.1 stored, so that it has every field of today's reply."""

from spanwise import Intervals, Metric, Model, Partition
from spanwise.methods import Document, Recut

KINDS_TO_UPGRADE = ("hierarchical", "kmeans")
FIELD_SINCE = "model"
"""A result of one of those kinds that lacks this field is from 0.1."""


def upgraded(reply: Document, data: Intervals) -> Document:
    """A `reply` about `data` with the fields that it lacks. Those that it has stay as they are."""
    if "merges" in reply:
        tree = reply | {"strategy": "exact", "max_k": len(data)}
        k = None if reply["labels"] is None else len(reply["clusters"])
        today = Recut(data, tree, k).compute_reply()
    else:
        today = _for_kmeans(reply, data)
    if reply["quality"] is not None:
        reply = reply | {"quality": today["quality"] | reply["quality"]}
    return today | reply


def _for_kmeans(reply: Document, data: Intervals) -> Document:
    partition = Partition.from_labels(data, reply["labels"], Metric.from_dict(reply["metric"]))
    # The run's own prototypes, since pooled ones are not those that its labels would give.
    parts = partition.model.to_dict() | {"origin": None, "remainders": None}
    parts["prototypes"] = [cluster["prototype"] for cluster in reply["clusters"]]
    for moment in ("mean", "std"):
        if parts[moment] is not None:
            parts[moment] = [cluster[moment] for cluster in reply["clusters"]]
    model = Model.from_dict(parts).to_document()
    return {"features": data.features, "quality": partition.quality._asdict(), "model": model}
