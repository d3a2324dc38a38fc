"""Segment an image by color. Pixels go in as one NumPy array, and memberships come back as one.

python examples/segment_image.py [PHOTO] --clusters 4 [--url http://localhost:8000]

Writes the image in its clusters' colors, beside a map of how uncertain each pixel is. Needs Pillow.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

import softmeans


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path, nargs="?")
    parser.add_argument("--clusters", type=int, default=4)
    parser.add_argument("--url", help="A server to fit on, in place of this process.")
    parser.add_argument("--output", type=Path, default=Path("segments.png"))
    arguments = parser.parse_args()

    image = np.asarray(
        Image.open(arguments.photo).convert("RGB") if arguments.photo else landscape()
    )
    # The channels share a unit already, and scaling would magnify the one that varies least.
    pixels = image.reshape(-1, 3)
    result = softmeans.cluster(
        pixels, arguments.clusters, algorithm="fcm", scale="none", url=arguments.url
    )
    colors, memberships = result.centers, result.memberships

    painted = colors[result.labels].reshape(image.shape)
    doubt = (1 - memberships.max(axis=1)) / (1 - 1 / arguments.clusters)
    shaded = np.repeat(255 * doubt, 3).reshape(image.shape)
    Image.fromarray(np.hstack([painted, shaded]).round().astype(np.uint8)).save(arguments.output)
    print(f"{len(memberships):,} pixels in {len(colors)} segments: {arguments.output}")


if __name__ == "__main__":
    main()
