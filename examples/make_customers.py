"""Write customers.csv and next_month.csv: invented customers in four overlapping segments.

python examples/make_customers.py
"""

import csv
from pathlib import Path

import numpy as np

CHANNELS = ["app", "store", "web"]
REGIONS = ["east", "north", "south", "west"]
# Typical age, income, yearly spend and visits a month, then the shares of each channel.
SEGMENTS = [
    (24, 26_000, 700, 9.0, [0.75, 0.05, 0.20]),
    (39, 62_000, 4_200, 6.0, [0.20, 0.20, 0.60]),
    (47, 125_000, 8_500, 2.5, [0.15, 0.45, 0.40]),
    (67, 38_000, 1_300, 1.5, [0.03, 0.85, 0.12]),
]


def write(name: str, numbers: range, random: np.random.Generator) -> None:
    with Path(__file__).with_name(name).open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["customer_id", "age", "income", "spend", "visits", "channel", "region"])
        for number in numbers:
            age, income, spend, visits, shares = SEGMENTS[
                random.choice(4, p=[0.3, 0.3, 0.15, 0.25])
            ]
            writer.writerow(
                [
                    f"C{number:04d}",
                    max(18, round(random.normal(age, 4.5))),
                    int(round(income * random.lognormal(0, 0.16), -2)),
                    round(spend * random.lognormal(0, 0.2), 2),
                    round(max(0.1, random.normal(visits, 0.9)), 1),
                    random.choice(CHANNELS, p=shares),
                    random.choice(REGIONS),
                ]
            )


def main() -> None:
    random = np.random.default_rng(0)
    write("customers.csv", range(1, 601), random)
    write("next_month.csv", range(601, 801), random)


if __name__ == "__main__":
    main()
