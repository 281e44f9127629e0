"""The peer over HTTP: FastAPI as it comes, calling SciPy and scikit-learn on the bounds."""

import sys

import numpy as np
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import KMeans

app = FastAPI()


class Data(BaseModel):
    intervals: list[list[list[float]]]


class Request(BaseModel):
    data: Data
    k: int = 1

    def points(self) -> np.ndarray:
        return np.array(self.data.intervals).reshape(len(self.data.intervals), -1)


@app.get("/ready")
def ready() -> bool:
    return True


@app.post("/idle")
def idle(request: Request) -> bool:
    return True


@app.post("/distance")
def distance(request: Request) -> dict[str, list[list[float]]]:
    return {"matrix": squareform(pdist(request.points())).tolist()}


@app.post("/cluster/hierarchical")
def tree(request: Request) -> dict[str, list]:
    merges = linkage(request.points(), "complete")
    return {"merges": merges.tolist(), "labels": fcluster(merges, request.k, "maxclust").tolist()}


@app.post("/cluster/kmeans")
def kmeans(request: Request) -> dict[str, list]:
    fit = KMeans(request.k, n_init=10, random_state=0).fit(request.points())
    return {"labels": fit.labels_.tolist(), "centres": fit.cluster_centers_.tolist()}


if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[-1]))
