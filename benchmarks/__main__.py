"""The product-wide benchmarks, one after another."""

import subprocess
import sys

# A process each, so that one's thread limits and memory cannot affect the next.
for name in ("passes", "embeddings", "baseline", "doors", "growth", "scale", "first_start"):
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
