"""Default fits of labelled numeric tables over HTTP, beside standardised k-means."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.impute import SimpleImputer
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.measuring import labelled, print_table
from benchmarks.workload import upload
from tests.servers import Server


def scores(server: Server, path: Path) -> list[float]:
    table, truth = labelled(path)
    clusters = len(set(truth))
    dataset = upload(server.client, path.read_bytes())
    request = {"dataset": dataset, "clusters": clusters, "exclude": ["label"], "include_rows": True}
    ours = server.client.post("/v1/cluster/fcm", json=request).json()["result"]["labels"]
    k_means = KMeans(clusters, n_init=10, random_state=0)
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), k_means)
    theirs = pipeline.fit_predict(table.to_numpy())
    return [adjusted_rand_score(truth, labels) for labels in (ours, theirs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="CSV files with the true class in `label`")
    paths = sorted(parser.parse_args().folder.glob("*.csv"))
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        found = {path.stem: scores(server, path) for path in paths}
    found["mean"] = np.mean(list(found.values()), axis=0).tolist()
    print_table(["ARI", "softmeans", "k-means"], ([name, *each] for name, each in found.items()))


if __name__ == "__main__":
    main()
