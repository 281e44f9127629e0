"""The options of a method that runs any clustering method, and passes that one's options on."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Annotated, Any, ClassVar, Self

from spanwise.clustering.clustering_method import (
    CLUSTERING_METHODS,
    ClusteringMethod,
    PartitionOptions,
    joint_options,
    refuse_options_of_others,
)
from spanwise.data.intervals import Intervals
from spanwise.errors import invalid_parameter
from spanwise.metrics.metric import Metric
from spanwise.options import Choices, Option, option, python_only

MethodName = Annotated[str, Choices("Method", CLUSTERING_METHODS)]
_USUAL_METHOD = "hierarchical"
_ONE_RUN = "is for one run of kmeans. Leave it out."


def usual_inner_metric(options: Mapping[str, Any]) -> Metric:
    """The metric that the `method` among these `options` would take by itself."""
    method = CLUSTERING_METHODS[options.get("method", _USUAL_METHOD)]
    return method.usual_metric(options.get("method_options") or options)


def method_option() -> Any:
    """Declares the option `method`, whose type is `MethodName`."""
    return option("The clustering method.", _USUAL_METHOD)


@dataclass
class WrappingOptions(PartitionOptions):
    """A subclass declares `method`, and the other options that are its own."""

    why_withheld: ClassVar[str]
    """Completes the message about an option that it does not pass on."""

    method_options: Mapping[str, Any] | None = python_only(
        "Any other option of that method, such as `linkage` or `n_init`, except `height`.",
        is_rest=True,
    )

    @classmethod
    def offered(cls) -> list[Option]:
        """Its own options, and the methods'. The default method's come right after `method`."""
        own = super().offered()
        after = [each.name for each in own].index("method") + 1
        taken = _withheld_options() | {each.name for each in own}
        passed_on = [each for each in joint_options() if each.name not in taken]
        usual = CLUSTERING_METHODS[own[after - 1].default].options_type.offered()
        first = [each for each in passed_on if each.name in {other.name for other in usual}]
        return [*own[:after], *first, *own[after:], *(o for o in passed_on if o not in first)]

    @classmethod
    def from_arguments(cls, *arguments: Any, **keywords: Any) -> Self:
        """Gathers the `keywords` that are not its own into `method_options`."""
        own = {each.name: keywords.pop(each.name) for each in fields(cls) if each.name in keywords}
        known = {
            each.name for kind in CLUSTERING_METHODS.values() for each in fields(kind.options_type)
        }
        for name in keywords:
            if name not in known:
                raise TypeError(f"{cls.__name__}() got an unexpected keyword argument {name!r}")
            if name in _withheld_options():
                raise invalid_parameter(
                    name, cls.why_withheld if name != "init_model" else _ONE_RUN
                )
        options = cls(*arguments, **own)
        options.method_options = {name: at for name, at in keywords.items() if at is not None}
        return options

    def inner_call(
        self, method: str, data: Intervals, k: int, metric: Metric
    ) -> ClusteringMethod[Any, Any]:
        """A checked call of that `method`, with the options that are passed on."""
        kind, passed_on = CLUSTERING_METHODS[method], self.method_options or {}
        refuse_options_of_others(method, passed_on)
        return kind(data, kind.options_type.from_arguments(k=k, metric=metric, **passed_on))

    def refuse_init_for_resamples(self) -> None:
        """Refuses `init`, whose objects a resample may lack."""
        if "init" in (self.method_options or {}):
            raise invalid_parameter("init", "names objects that a resample may lack. Leave it out.")


def _withheld_options() -> set[str]:
    return {name for method in CLUSTERING_METHODS.values() for name in method.untuned_options}
