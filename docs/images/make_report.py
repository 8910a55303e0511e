"""Draws report.png: python docs/images/make_report.py. It needs the `browser` extra and Chromium.

The answers are simulated, as in make_pictures.py.
"""

import io
import shutil
import tempfile
from pathlib import Path

from make_pictures import PICTURES, answers_about, some_digits
from PIL import Image
from playwright.sync_api import sync_playwright

import dcomp

WIDTH = 1200


def main():
    items = some_digits([0, 4, 7], 16)
    images = {item: PICTURES[item].repeat(8, 0).repeat(8, 1) for item in items}
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        page = Path(folder, "report.html")
        dcomp.report(answers_about(items, 8000), page, images=images, title="Digits, by a simulated crowd")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": WIDTH, "height": 860})
        tab.goto(page.as_uri())
        tab.wait_for_selector("body.ready")
        verdict = tab.screenshot(clip={"x": 0, "y": 0, "width": WIDTH, "height": 640})
        tab.locator("#medoid .chip").first.click()
        tab.get_by_role("navigation").get_by_text("Map").click()
        parts = [Image.open(io.BytesIO(shot)) for shot in (verdict, tab.screenshot())]
    picture = Image.new("RGB", (WIDTH, sum(part.height for part in parts) + 12), "lightgrey")
    picture.paste(parts[0])
    picture.paste(parts[1], (0, parts[0].height + 12))
    picture.quantize(256, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE).save(
        Path(__file__).with_name("report.png"), optimize=True
    )


if __name__ == "__main__":
    main()
