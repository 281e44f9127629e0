"""The options of `spanwise cluster`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from spanwise_service.file_clustering import cluster_file
from spanwise_service.schemas import common as choices


def _option(panel: str, help: str) -> Any:
    return typer.Option(help=help, rich_help_panel=panel)


_CLUSTERING, _READING, _RECORDS, _OUTPUT = "Clustering", "Reading", "Raw records", "Output"


def cluster(
    file: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="A table of intervals.")
    ],
    k: Annotated[int | None, _option(_CLUSTERING, "The number of clusters.")] = None,
    height: Annotated[float | None, _option(_CLUSTERING, "Or where to cut the tree.")] = None,
    method: Annotated[choices.Method, _option(_CLUSTERING, "A tree, or k-means.")] = "hierarchical",
    linkage: Annotated[choices.Linkage | None, _option(_CLUSTERING, "Default complete.")] = None,
    strategy: Annotated[choices.Strategy | None, _option(_CLUSTERING, "Default exact.")] = None,
    prototype: Annotated[choices.Prototype | None, _option(_CLUSTERING, "For k-means.")] = None,
    adaptive: Annotated[choices.Adaptive | None, _option(_CLUSTERING, "For k-means.")] = None,
    seed: Annotated[int | None, _option(_CLUSTERING, "For k-means.")] = None,
    metric: Annotated[choices.MetricName | None, _option(_CLUSTERING, "Default mu_sigma.")] = None,
    alpha: Annotated[float | None, _option(_CLUSTERING, "For p_distance.")] = None,
    pdf: Annotated[choices.Pdf | None, _option(_CLUSTERING, "For p_distance.")] = None,
    gamma: Annotated[float | None, _option(_CLUSTERING, "For ichino_yaguchi.")] = None,
    order: Annotated[int | None, _option(_CLUSTERING, "2 or 1.")] = None,
    scale: Annotated[choices.Scale | None, _option(_CLUSTERING, "With no metric, range.")] = None,
    id_column: Annotated[str | None, _option(_READING, "The objects' names.")] = None,
    class_column: Annotated[
        str | None, _option(_READING, "Known groups, to score against.")
    ] = None,
    layout: Annotated[choices.Layout | None, _option(_READING, "If names give no hint.")] = None,
    sheet: Annotated[str | None, _option(_READING, "Of a workbook.")] = None,
    header_row: Annotated[int | None, _option(_READING, "From 1, or 0 for none.")] = None,
    ignore_columns: Annotated[list[str] | None, _option(_READING, "Repeatable.")] = None,
    missing: Annotated[choices.Missing | None, _option(_READING, "Default error.")] = None,
    inverted: Annotated[choices.Inverted | None, _option(_READING, "Default error.")] = None,
    decimal: Annotated[choices.Decimal | None, _option(_READING, "If in doubt.")] = None,
    group_by: Annotated[list[str] | None, _option(_RECORDS, "Aggregate by this column.")] = None,
    columns: Annotated[list[str] | None, _option(_RECORDS, "Default: each numeric one.")] = None,
    trim: Annotated[float | None, _option(_RECORDS, "The share to cut from each end.")] = None,
    date_column: Annotated[str | None, _option(_RECORDS, "For the next three.")] = None,
    objects_per: Annotated[choices.Period | None, _option(_RECORDS, "An object each.")] = None,
    features_per: Annotated[choices.Period | None, _option(_RECORDS, "A feature each.")] = None,
    date_order: Annotated[choices.DateOrder | None, _option(_RECORDS, "If in doubt.")] = None,
    output: Annotated[Path | None, _option(_OUTPUT, "A .csv or .parquet. Default: print.")] = None,
    plot: Annotated[Path | None, _option(_OUTPUT, "An .svg or .png to draw.")] = None,
    plot_kind: Annotated[choices.PlotKind | None, _option(_OUTPUT, "Default: by method.")] = None,
    x: Annotated[str | None, _option(_OUTPUT, "A feature, for boxes.")] = None,
    y: Annotated[str | None, _option(_OUTPUT, "The other one.")] = None,
) -> None:
    """Cluster a file, and write each object's label."""
    given = {name: _plain(value) for name, value in locals().items() if value is not None}
    cluster_file(given)


def _plain(value: Any) -> Any:
    return value.value if isinstance(value, StrEnum) else value
