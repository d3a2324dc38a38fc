"""Draw docs/images/report.png: the top of the report on the Palmer penguins. Needs Chromium."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[2]
MEASUREMENTS = "bill_length_mm,bill_depth_mm,flipper_length_mm,body_mass_g"
WIDTH = 1200


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        report = Path(folder) / "report.html"
        options = ["--clusters", "3", "--features", MEASUREMENTS, "--quiet"]
        table = ROOT / "examples" / "penguins.csv"
        subprocess.run(["softmeans", "cluster", table, *options, "--report", report], check=True)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 900}, device_scale_factor=1.5)
        page.goto(report.as_uri())
        height = page.evaluate("document.querySelector('#centers').offsetTop") - 2
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": height}
        page.screenshot(path=ROOT / "docs" / "images" / "report.png", clip=clip, full_page=True)


if __name__ == "__main__":
    main()
