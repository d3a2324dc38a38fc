"""Segment a customer table, save who belongs where, then score customers who arrive later.

python examples/segment_customers.py [--url http://localhost:8000]
"""

import argparse
from pathlib import Path

import softmeans

# Below this, a customer lies between segments, and a campaign for either may miss.
CLEAR_MEMBERSHIP = 0.6
NEWCOMERS = [
    {"name": "Student", "age": 22, "income": 24000, "spend": 650, "visits": 10, "channel": "app"},
    {"name": "Between", "age": 31, "income": 40000, "spend": 1700, "visits": 7.5, "channel": None},
    {"name": "Unusual", "age": 35, "income": 900000, "spend": 90, "visits": 40, "channel": "web"},
]


def score(model: softmeans.Model) -> None:
    scores = model.predict(NEWCOMERS)
    rows = zip(NEWCOMERS, scores.labels, scores.memberships, scores.outliers, strict=True)
    for customer, label, memberships, is_outlier in rows:
        if is_outlier:
            verdict = "like no segment"
        elif memberships[label] < CLEAR_MEMBERSHIP:
            verdict = f"between segments, nearest to {label}"
        else:
            verdict = f"segment {label}"
        print(f"{customer['name']}: {verdict} ({', '.join(f'{m:.2f}' for m in memberships)})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", help="A server to fit on, in place of this process.")
    parser.add_argument("--output", type=Path, default=Path("segments.csv"))
    arguments = parser.parse_args()

    table = Path(__file__).with_name("customers.csv")
    result = softmeans.cluster(table, range(2, 9), exclude=["region"], url=arguments.url)
    print(result)
    result.write(arguments.output, join=True)
    print(f"\nEvery customer's memberships are in {arguments.output}\n")
    score(result.model)


if __name__ == "__main__":
    main()
