"""Which method `spanwise cluster` runs."""

from collections.abc import Mapping
from typing import Any

import spanwise as sw
from spanwise.errors import invalid_parameter, renaming
from spanwise.methods import CLUSTERING_METHODS, METHODS, joint_options, refuse_options_of_others
from spanwise.options import Option, options_of
from spanwise_service.cli.arguments import flag_of
from spanwise_service.operations.operation import MethodType

AUTO = "auto"


def cluster_options() -> list[Option]:
    """The options of all methods that the command chooses among."""
    joint = joint_options()
    own = [each for each in _of_auto() if each.name not in _names(joint)]
    return joint + [each._replace(help=f"For `{AUTO}`. {each.help}") for each in own]


def choose_method(given: Mapping[str, Any], format: str) -> MethodType:
    """The method that was `given`, or else the one that the options and the `format` suit."""
    names = [each.name for each in cluster_options() if flag_of(each) in given]
    names += [each.name for each in options_of(sw.Metric) if each.name in given]
    auto, foreign = METHODS[AUTO], [name for name in names if name not in _names(_of_auto())]
    is_drawn = given.get("plot_kind", auto.plot_kinds[0]) in auto.plot_kinds
    suits_auto = not foreign and is_drawn and format != "newick" and "k" not in names
    usual = "kmeans" if {"init_model", "trim"} & set(names) else next(iter(CLUSTERING_METHODS))
    name = given.get("method", AUTO if suits_auto or "ks" in names else usual)
    if name == AUTO:
        if foreign:
            raise invalid_parameter(
                foreign[0], "is not for auto, which chooses for itself. Name another --method."
            )
        return auto
    method = CLUSTERING_METHODS[name]
    if "ks" in names:
        raise invalid_parameter("ks", f"is for method auto. For {name}, use `spanwise tune`.")
    if "seed" in names and "seed" not in _names(method.options_type.offered()):
        raise invalid_parameter("seed", f"is not for {name}. Leave it out, or give --method auto.")
    flags = {each.name: flag_of(each) for each in cluster_options()}
    with renaming(flags.__getitem__):
        refuse_options_of_others(name, names)
    has_cut = any(each in names for each in method.untuned_options if each != "metric")
    if not has_cut and ("save_model" in given or format in ("csv", "parquet")):
        raise invalid_parameter(
            "k",
            "is missing. Give the number of clusters, as in --k 4. To have it found, give "
            "--method auto, with no metric and no tree's options or pictures.",
        )
    return method


def _of_auto() -> list[Option]:
    return METHODS[AUTO].options_type.offered()


def _names(options: list[Option]) -> set[str]:
    return {each.name for each in options}
