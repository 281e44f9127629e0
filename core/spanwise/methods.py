"""The table of methods, and what it takes to declare one.

The service makes its schemas, routes, jobs and commands from `METHODS`. docs/architecture.md shows
how to add a method.
"""

from typing import Any

from spanwise._engine.threads import Progress, no_progress, stage
from spanwise.clustering.assignment import AssignMethod
from spanwise.clustering.auto.auto_method import AutoMethod
from spanwise.clustering.clustering_method import (
    CLUSTERING_METHODS,
    ClusteringMethod,
    PartitionOptions,
    PartitionReply,
    joint_options,
    refuse_options_of_others,
)
from spanwise.clustering.hierarchical.builder import default_memory
from spanwise.clustering.hierarchical.tree_method import Recut, TreeMethod
from spanwise.clustering.kmeans.kmeans_method import KMeansMethod
from spanwise.clustering.leaders.leaders_method import LeadersMethod
from spanwise.clustering.mixture.mixture_method import MixtureMethod
from spanwise.clustering.spectral.spectral_method import SpectralMethod
from spanwise.clustering.stability.stability_method import StabilityMethod
from spanwise.clustering.tuning.tune_method import TuneMethod, TuneOptions
from spanwise.costs import Cost, filling_cost
from spanwise.declaration import METHODS, Method, MethodOptions, ObjectsReply, Reply, metric_option
from spanwise.distances.distance_method import DistanceMethod
from spanwise.errors import listed
from spanwise.options import options_of
from spanwise.parts import Kept, Parts, Piece
from spanwise.pca_method import PcaMethod
from spanwise.reply_fields import Blocks, Document, Fields, HeldPieces, ReplyPieces
from spanwise.resources import available_memory

__all__ = [
    "CLUSTERING_METHODS",
    "METHODS",
    "Blocks",
    "ClusteringMethod",
    "Cost",
    "Document",
    "Fields",
    "HeldPieces",
    "Kept",
    "Method",
    "MethodOptions",
    "ObjectsReply",
    "PartitionOptions",
    "PartitionReply",
    "Parts",
    "Piece",
    "Progress",
    "Recut",
    "Reply",
    "ReplyPieces",
    "available_memory",
    "default_memory",
    "filling_cost",
    "joint_options",
    "metric_option",
    "no_progress",
    "refuse_options_of_others",
    "register",
    "stage",
]


def register(method: type[Method[Any, Any]]) -> None:
    """Adds a method to the table. A server or a command that starts afterwards offers it.

    Args:
        method: Its declaration. A `ClusteringMethod` also joins tuning and `spanwise cluster`.

    Raises:
        ValueError: If another method has its name, or it has an option with a reserved name.

    Examples:
        >>> from spanwise.methods import METHODS, register
        >>> register(METHODS["kmeans"])
        Traceback (most recent call last):
        ValueError: There is a method named kmeans already. Give this one another name.
    """
    if method.name in METHODS:
        raise ValueError(
            f"There is a method named {method.name} already. Give this one another name."
        )
    reserved = {"data", "dataset_id", "plot"}
    if issubclass(method, ClusteringMethod):
        reserved |= {each.name for each in options_of(TuneOptions)} - {"metric", "explain"} | {
            "resamples"
        }
    if taken := reserved & {each.name for each in method.options_type.offered()}:
        raise ValueError(f"A request has {listed(sorted(taken))} already. Rename that option.")
    METHODS[method.name] = method
    if issubclass(method, ClusteringMethod):
        CLUSTERING_METHODS[method.name] = method


register(DistanceMethod)
register(AutoMethod)
register(TreeMethod)
register(KMeansMethod)
register(MixtureMethod)
register(SpectralMethod)
register(LeadersMethod)
register(AssignMethod)
register(TuneMethod)
register(StabilityMethod)
register(PcaMethod)
