"""The baseline: a fuzzy c-means package behind FastAPI, written as FastAPI's tutorial would."""

import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel

from benchmarks.peers import FUZZY_PEERS

app = FastAPI()


class Request(BaseModel):
    data: list[list[float]]
    clusters: int


class Answer(BaseModel):
    centers: list[list[float]]
    labels: list[int]
    memberships: list[list[float]]


# A declared return type lets FastAPI take its fastest way to JSON.
@app.post("/{peer}")
def cluster(peer: str, request: Request) -> Answer:
    centers, memberships, _ = FUZZY_PEERS[peer](np.array(request.data), request.clusters)
    return Answer(
        centers=centers.tolist(),
        labels=memberships.argmax(axis=1).tolist(),
        memberships=memberships.tolist(),
    )
