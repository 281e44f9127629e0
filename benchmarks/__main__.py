"""`make bench`, or some parts of it: `make bench ARGS="distances http"`."""

import sys

import spanwise as sw
from benchmarks import (
    century,
    choosing,
    defaults,
    estimates,
    files,
    fleet,
    jobs,
    library,
    literature,
    outputs,
    records,
    routes,
    service,
    wide,
)

PARTS = [
    defaults.default_kmeans,
    defaults.trees_by_search,
    library.distances,
    library.trees,
    library.trees_by_distances,
    library.large_trees,
    library.kmeans,
    choosing.mixtures,
    choosing.spectral,
    choosing.auto,
    literature.iterations,
    literature.components,
    literature.leaders,
    service.http,
    jobs.jobs,
    fleet.fleet,
    century.century,
    files.uploads,
    records.records,
    records.gaps,
    service.start_up,
    wide.methods,
    wide.inputs,
    wide.extras,
    wide.explanations,
    outputs.outputs,
    estimates.estimates,
    routes.routes,
]
ONLY_BY_NAME = [routes.longest_calls]

if __name__ == "__main__":
    by_name = {part.__name__: part for part in PARTS + ONLY_BY_NAME}
    if not set(sys.argv[1:]) <= set(by_name):
        sys.exit(f"The parts are: {' '.join(by_name)}")
    sw.warm_up()
    print("| Work | Spanwise | Peer | Ratio | Target |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or [part.__name__ for part in PARTS]:
        for row in by_name[name]():
            print(row, flush=True)
