"""What a report says in words: how the data were read, what was run, and how sound that is."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from spanwise.clustering.model import Model
from spanwise.clustering.stability.resampling import DISSOLVED
from spanwise.data.intervals import Intervals
from spanwise.declaration import Method
from spanwise.errors import counted, listed
from spanwise.metrics.metric import Metric
from spanwise.reply_fields import Document
from spanwise.report_page.page_tables import clean

Facts = dict[str, str]

_MOST_SENTENCES, _LONGEST = 40, 1500
_DISTINCT = 0.5
# Kaufman & Rousseeuw's (1990) reading of the mean silhouette.
_STRUCTURES = (
    (0.7, "The clusters are well apart."),
    (_DISTINCT, "The clusters are reasonably distinct."),
    (0.25, "The clusters touch, and many objects lie near a border."),
    (-np.inf, "The clusters overlap much. Take them as a way to divide the objects, not as kinds."),
)
_INDICES = {
    "davies_bouldin": "Davies-Bouldin index (lower is better)",
    "calinski_harabasz": "Calinski-Harabasz index (higher is better)",
    "cophenetic": "Correlation of the tree with the distances",
    "adjusted_rand": "Agreement with the known classes (0 is chance, 1 is perfect)",
    "accuracy": "Share in the cluster that matches their class",
}


def title(call: Method[Any, Any], explanation: Document | None) -> str:
    """The page's heading."""
    objects = counted(len(call.data), "object")
    if explanation is None:
        return f"{call.summary}: {objects}"
    return f"{objects} in {counted(len(explanation['sentences']), 'cluster')}"


def sentences(said: Sequence[str]) -> list[str]:
    """The first of what was `said`, fit for the page."""
    more = [f"And {len(said) - _MOST_SENTENCES:,} more."] * (len(said) > _MOST_SENTENCES)
    return [clean(each, _LONGEST) for each in said[:_MOST_SENTENCES]] + more


def of_reading(data: Intervals, reading: Mapping[str, Any] | None) -> Facts:
    """What the data hold, and what is known of how they were read and changed."""
    size = f"{counted(len(data), 'object')} with {counted(data.n_features, 'feature')}"
    facts = {
        "Size": size + ", with means and deviations" * (data.moments is not None),
        "Features": listed(data.features or ()),
        "Keys": listed(data.keys or ()),
    }
    if reading is None:
        facts["Source"] = "Given as intervals. Any changes are among the warnings."
        return _fit(facts)
    changes, filled = reading["changes"], reading.get("filled", ())
    facts |= {
        "File": reading.get("name", ""),
        "Read from the columns": listed(dict.fromkeys(chain(*reading["feature_columns"]))),
        "Ids from": reading["id_column"] or "",
        "Known classes from": reading["class_column"] or "",
        "Columns not used": listed(reading["ignored_columns"]),
        "Left out": _changed(changes["objects_dropped"], "object", reading.get("dropped", ())),
        "Filled in": _changed(changes["values_filled"], "value", [each["id"] for each in filled]),
        "Bounds swapped": _changed(changes["intervals_swapped"], "interval", ()),
        "Changed": "" if any(changes.values()) else "Nothing was left out, filled in or swapped.",
        "Notes": " ".join(reading["warnings"]),
    }
    return _fit(facts)


def _changed(count: int, noun: str, ids: Sequence[str]) -> str:
    return f"{counted(count, noun)}{': ' * bool(ids)}{listed(ids)}" if count else ""


def of_run(call: Method[Any, Any], reply: Document) -> Facts:
    """The method, its metric and its options."""
    from spanwise import __version__

    options = {each.name: getattr(call.options, each.name, None) for each in call.options.offered()}
    options |= getattr(call.options, "method_options", None) or {}
    trimmed = () if reply.get("trimmed") is None else reply["trimmed"]
    metric = dict(reply.get("metric", {}))
    metric_name = metric.pop("name", None)
    return _fit(
        {
            "Method": call.summary,
            "Options": _settings(options | {"metric": None, "explain": None}),
            "Trimmed": counted(len(trimmed), "object") if len(trimmed) else "",
            "Metric": f"{metric_name}, with {_settings(metric)}" if metric_name else "",
            "Found": "" if "labels" in call.columns else " ".join(call.findings(reply)),
            "Program": f"This page was written by Spanwise {__version__}",
        }
    )


def _settings(options: Mapping[str, Any]) -> str:
    shown = {
        name: "given" if isinstance(value, Model | Intervals | Metric) else value
        for name, value in options.items()
        if value is not None
    }
    return "; ".join(f"{name} {clean(str(value))}" for name, value in shown.items())


def soundness(reply: Document, explanation: Document) -> Facts:
    """The indices, with what they mean."""
    widths, quality = np.asarray(explanation["silhouettes"]), reply.get("quality") or {}
    if not widths.any():
        return {}
    mean = widths.mean() if quality.get("silhouette") is None else quality["silhouette"]
    meaning = next(words for least, words in _STRUCTURES if mean > least)
    by_shape = max(*explanation["width_separation"], *explanation["skew_separation"])
    if mean <= _DISTINCT and by_shape > _DISTINCT > max(explanation["position_separation"]):
        meaning = "It goes mostly by position, but these clusters differ in width or skew."
    facts = {
        "Mean silhouette": f"{mean:.2f}, of at most 1. {meaning}",
        "Nearer to another cluster": f"{(widths < 0).mean():.1%} of the objects",
        "Stability": "Not tested. /cluster/auto and /cluster/stability do that.",
    }
    if (stability := reply.get("stability")) is not None:
        weak = np.count_nonzero(np.asarray(stability) < DISSOLVED)
        verdict = f"{counted(int(weak), 'cluster')} broke up" if weak else "Each cluster came back"
        facts["Stability"] = (
            f"{min(stability):.2f} to {max(stability):.2f}, of at most 1. {verdict} when the "
            "objects were resampled."
        )
    known = {
        words: quality[name] for name, words in _INDICES.items() if quality.get(name) is not None
    }
    return facts | {words: f"{value:,.2f}" for words, value in known.items()}


def _fit(facts: Facts) -> Facts:
    return {name: clean(words, _LONGEST) for name, words in facts.items() if words}
