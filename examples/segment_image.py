"""Segment an image by color. Pixels go up as one NumPy array, and memberships come back as one.

python examples/segment_image.py [PHOTO] --clusters 4 --url http://localhost:8000

Writes the image in its clusters' colors, beside a map of how uncertain each pixel is. Needs Pillow.
"""

import argparse
import io
import json
import os
from pathlib import Path

import httpx
import numpy as np
from PIL import Image, ImageDraw, ImageFilter


def landscape() -> Image.Image:
    """Sky, sun, hill and field, blurred and grainy, for when no photo is given."""
    image = Image.new("RGB", (320, 200), (120, 170, 230))
    draw = ImageDraw.Draw(image)
    draw.ellipse((220, 15, 290, 85), (250, 215, 70))
    draw.polygon([(0, 150), (100, 50), (230, 150)], (110, 90, 80))
    draw.rectangle((0, 140, 320, 200), (60, 150, 60))
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(3)))
    grain = np.random.default_rng(0).normal(0, 10, pixels.shape)
    return Image.fromarray(np.clip(pixels + grain, 0, 255).astype(np.uint8))


def checked(response: httpx.Response) -> httpx.Response:
    if response.is_error:
        raise SystemExit(response.json()["detail"])
    return response


def cluster(client: httpx.Client, pixels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's color, and each pixel's memberships."""
    file = io.BytesIO()
    np.save(file, pixels)
    # The channels share a unit already, and scaling would magnify the one that varies least.
    options = {"clusters": count, "scale": "none", "include_rows": False}
    form = {"options": json.dumps(options)}
    job = checked(
        client.post("/v1/cluster", files={"file": ("pixels.npy", file)}, data=form)
    ).json()
    while job["status"] in ("queued", "running"):
        job = checked(client.get(f"/v1/jobs/{job['id']}", params={"wait": 30})).json()

    matrix = checked(client.get(f"/v1/jobs/{job['id']}/memberships", params={"format": "npy"}))
    memberships = np.load(io.BytesIO(matrix.content))
    checked(client.delete(f"/v1/jobs/{job['id']}"))
    weights = memberships**2
    return weights.T @ pixels / weights.sum(axis=0)[:, None], memberships


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path, nargs="?")
    parser.add_argument("--clusters", type=int, default=4)
    parser.add_argument("--url", default="http://localhost:8000")
    parser.add_argument("--output", type=Path, default=Path("segments.png"))
    arguments = parser.parse_args()
    key = os.environ.get("SOFTMEANS_API_KEY")
    headers = {"Authorization": f"Bearer {key}"} if key else {}

    image = np.asarray(
        Image.open(arguments.photo).convert("RGB") if arguments.photo else landscape()
    )
    with httpx.Client(base_url=arguments.url, headers=headers, timeout=120) as client:
        colors, memberships = cluster(client, image.reshape(-1, 3), arguments.clusters)

    painted = colors[memberships.argmax(axis=1)].reshape(image.shape)
    doubt = (1 - memberships.max(axis=1)) / (1 - 1 / arguments.clusters)
    shaded = np.repeat(255 * doubt, 3).reshape(image.shape)
    Image.fromarray(np.hstack([painted, shaded]).round().astype(np.uint8)).save(arguments.output)
    print(f"{len(memberships):,} pixels in {len(colors)} segments: {arguments.output}")


if __name__ == "__main__":
    main()
