"""A result as one HTML page. Importing this loads Matplotlib and Polars."""

import base64
import hashlib
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from spanwise import plots
from spanwise.declaration import Method
from spanwise.reply_fields import Document
from spanwise.report_page import facts, listings
from spanwise.report_page.changes import group_changes

_ALWAYS_LEFT_OUT = ("heatmap",)  # it is as large as all else, and says least about clusters
_SVG_PREAMBLE = re.compile(r'(?s)\A.*?(?=<svg)|<metadata>.*?</metadata>| xmlns(:\w+)?="[^"]*"')


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )


def write(call: Method[Any, Any], reply: Document, reading: Mapping[str, Any] | None) -> str:
    """The page about a `reply` to that `call`. `reading` says how the data were read, if known."""
    data, chosen = call.data, reply.get("best", reply)
    explanation = call.explanation_of(reply)
    knows_reach = bool(reply.get("knows_reach", "distances" not in reply))
    shown: dict[str, Any] = {}
    if explanation is not None:
        labels = np.asarray(chosen["labels"])
        found = listings.Explained(data, labels, explanation, knows_reach)
        shown = {
            "clusters": found.clusters(reply.get("stability"), reply.get("drift")),
            "features": found.features(),
            "outliers": found.outliers(),
            "objects": found.objects(),
            "changes": group_changes(data, labels),
            "soundness": facts.soundness(reply, explanation),
        }
    script = _source("report.js")
    page = _templates().get_template("report.html")
    return page.render(
        title=facts.title(call, explanation),
        method=reply.get("method"),
        warnings=facts.sentences(reply["warnings"]),
        reading=facts.of_reading(data, reading),
        run=facts.of_run(call, reply),
        pictures=_pictures(call, reply, has_clusters=explanation is not None),
        shown=shown,
        knows_reach=knows_reach,
        colours=listings.colours(),
        style=Markup(_source("report.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _source(name: str) -> str:
    environment = _templates()
    assert environment.loader is not None
    return environment.loader.get_source(environment, name)[0]


def _pictures(call: Method[Any, Any], reply: Document, has_clusters: bool) -> dict[str, Markup]:
    """By kind, as SVG in which Matplotlib has escaped all names."""
    kinds = [kind for kind in call.plot_kinds if kind not in _ALWAYS_LEFT_OUT]
    if not has_clusters:
        kinds = list(call.plot_kinds[:1])
    kinds.sort(key=lambda kind: kind != "profiles")
    drawn = (plots.render(call.draw(reply, kind, ()), "svg").decode() for kind in kinds)
    return {kind: Markup(_as_inline(svg)) for kind, svg in zip(kinds, drawn, strict=True)}


def _as_inline(svg: str) -> str:
    """Without what only a file needs, which is all before its first style."""
    head, mark, rest = svg.partition("<defs>")
    return _SVG_PREAMBLE.sub("", head) + mark + rest
