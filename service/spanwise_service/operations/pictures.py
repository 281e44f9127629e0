"""A reply as a picture.

Call these in a process of their own, since Matplotlib holds the GIL and is not safe in threads.
"""

from collections.abc import Mapping, Sequence

from spanwise import Intervals, Metric, Quality
from spanwise.clustering.tuning.choosing import Trial
from spanwise_service.operations.base import Document


def draw(
    sets: Mapping[str, Intervals],
    reply: Document,
    kind: str | None,
    format: str,
    features: Sequence[str] = (),
) -> bytes:
    """`sets` are the request's data, and `features` those to show in boxes."""
    from spanwise import plots

    figure = plots.draw(
        sets["data"],
        kind,
        labels=reply.get("best", reply).get("labels"),
        merges=reply.get("merges"),
        metric=Metric(**reply["metric"]),
        other=sets.get("other"),
        features=features,
        table=[
            Trial(**row | {"quality": Quality(**row["quality"])}) for row in reply.get("table", ())
        ],
        by=reply.get("by"),
    )
    return plots.render(figure, format)


def picture_field(sets: Mapping[str, Intervals], reply: Document, kind: str) -> Document:
    """What a request's `plot` adds to its reply."""
    return {"svg": draw(sets, reply, kind, "svg").decode()}
