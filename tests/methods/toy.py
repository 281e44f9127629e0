"""A whole method in one file. Run as a script, it is the `spanwise` command with this method in."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, ClassVar

import numpy as np

import spanwise as sw
from spanwise import methods
from spanwise.errors import invalid_parameter
from spanwise.options import REQUIRED, Choices, option, taking

Side = Annotated[str, Choices("Side", ("lower", "upper"))]


@dataclass
class BandOptions(methods.PartitionOptions):
    k: int = option("The number of bands.", REQUIRED, least=1, most=50)
    metric: sw.Metric | str | None = methods.metric_option()
    _: KW_ONLY
    side: Side = option("The bound that ranks the objects.", "lower")
    weights: list[float] | None = option("Of the features, in that rank.", most=10)


class BandReply(methods.PartitionReply):
    levels: Annotated[list[float], "Each object's mean bound."]


class BandMethod(methods.ClusteringMethod):
    name = "bands"
    path = "/cluster/bands"
    summary = "Bands of equal size"
    example: ClassVar = {"k": 2}
    options_type = BandOptions
    reply_type = BandReply
    columns: ClassVar = {"labels": "label", "levels": "level"}
    plot_kinds = ("levels", "boxes")

    def check(self):
        if self.options.k > len(self.data):
            raise invalid_parameter("k", "is more than the number of objects. Ask for fewer.")

    def cost(self):
        return methods.Cost(seconds=1e-3 * len(self.data), memory=16 * len(self.data))

    def run(self, progress):
        levels = np.average(getattr(self.data, self.options.side), 1, self.options.weights)
        labels = levels.argsort().argsort() * self.options.k // len(levels)
        result = sw.Partition.from_labels(self.data, labels, self.metric)
        result.levels = levels
        return result

    def draw(self, reply, kind, features):
        if kind != "levels":
            return super().draw(reply, kind, features)
        from matplotlib.figure import Figure

        figure = Figure()
        figure.subplots(subplot_kw={"title": "Levels in order"}).plot(np.sort(reply["levels"]))
        return figure


methods.register(BandMethod)


@taking(BandOptions)
def bands(data, options):
    """Ranks objects by a bound, and cuts them into bands.

    Args:
        data: The objects.
    """
    return BandMethod(data, options).result()


if __name__ == "__main__":
    from spanwise_service.cli import app

    app()
