"""Remake docs/report.png: the first screen of the report that `manypaths demo` writes. Needs chromium on PATH."""

import io
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "report.png"
WIDTH, SCALE = 1020, 1.5


def main():
    chromium = shutil.which("chromium") or sys.exit("Put chromium on PATH.")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        report = Path(folder) / "report.html"
        subprocess.run([sys.executable, "-m", "manypaths", "demo", "--html", report], cwd=folder, check=True)
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-lcd-text"])
        page = browser.new_page(viewport={"width": WIDTH, "height": 1400}, device_scale_factor=SCALE)
        page.goto(report.as_uri())
        chart = page.locator("figure").first.bounding_box()
        shot = page.screenshot(clip={"x": 0, "y": 0, "width": WIDTH, "height": chart["y"] + chart["height"]})
    Image.open(io.BytesIO(shot)).convert("RGB").quantize(256).save(PICTURE, optimize=True)
    print(f"{PICTURE.name}: {PICTURE.stat().st_size / 1000:.0f} KB")


if __name__ == "__main__":
    main()
