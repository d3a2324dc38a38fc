"""Write the invented tables that the manual's recipes use, each of three groups.

python examples/make_samples.py
"""

from pathlib import Path

import numpy as np
import polars as pl

STEPS = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
QUESTIONS = ["easy to use", "fair price", "helpful support", "would recommend"]
# Each group's typical answer to each question, as a position in STEPS.
OPINIONS = np.array([[3.6, 3.4, 3.5, 3.7], [3.4, 0.5, 3.2, 2.0], [0.6, 2.8, 0.5, 0.6]])

HOURS = [0, 1, 2, 4, 8, 16, 24]
COURSES = np.array(
    [[0, 2, 3, 1.5, 0.5, 0, 0], [0, 0, 0, 0.5, 1, 2, 3], [3, 2.5, 1.5, 0.5, 0, 0, 0]]
)

TOPICS = [
    ["league", "goal", "coach", "final", "striker", "transfer"],
    ["rates", "inflation", "bank", "shares", "bonds", "budget"],
    ["vaccine", "trial", "hospital", "virus", "nurses", "therapy"],
]
DIMENSIONS = 32


def survey(random: np.random.Generator, rows: int = 150) -> pl.DataFrame:
    positions = random.normal(OPINIONS[random.choice(3, rows, p=[0.45, 0.3, 0.25])], 0.6)
    answers = np.array(STEPS)[positions.round().clip(0, 4).astype(int)]
    answers[random.random(answers.shape) < 0.02] = "Don't know"
    return pl.DataFrame(
        {
            "respondent_id": [f"R{row:03d}" for row in range(rows)],
            "plan": random.choice(["free", "paid"], rows),
            **dict(zip(QUESTIONS, answers.T, strict=True)),
        }
    )


def genes(random: np.random.Generator, rows: int = 150) -> pl.DataFrame:
    courses = COURSES[random.choice(3, rows)] * random.uniform(0.5, 1.5, (rows, 1))
    levels = random.normal(courses + random.normal(8, 3, (rows, 1)), 0.4).round(2)
    return pl.DataFrame(
        {
            "gene": [f"G{row:03d}" for row in range(rows)],
            **{f"{hour}h": level for hour, level in zip(HOURS, levels.T, strict=True)},
        }
    )


def articles(random: np.random.Generator, rows: int = 90) -> pl.DataFrame:
    topics = random.choice(3, rows)
    vectors = random.normal(random.normal(size=(3, DIMENSIONS))[topics], 1.0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    words = (random.choice(TOPICS[topic], 3, replace=False) for topic in topics)
    titles = ["News of the {}, the {} and the {}".format(*each) for each in words]
    return pl.DataFrame({"title": titles, "embedding": vectors.round(3).tolist()})


def main() -> None:
    folder, random = Path(__file__).parent, np.random.default_rng(0)
    survey(random).write_csv(folder / "survey.csv")
    genes(random).write_csv(folder / "genes.csv")
    articles(random).write_ndjson(folder / "articles.jsonl")


if __name__ == "__main__":
    main()
