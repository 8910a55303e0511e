"""The report's size, and the time of a selection in Chromium. It needs the `browser` extra.

The pages are made from simulated results, without a fit. A selection is timed from the click until the browser has
run the script, laid the page out and painted it. A table or tree that is off the screen catches up afterwards.
"""

import os
import shutil
import statistics
from collections.abc import Iterator

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.harness import Result, work_folder
from dcomp.fronts.reporting.rendering import render
from tests.reporting.simulated import simulated_findings

FRAME_MS = 1000 / 60
SELECTIONS = 60
# A message that is posted during a frame arrives once that frame has been painted.
TIME_A_SELECTION = """item => new Promise(done => requestAnimationFrame(() => {
    const chip = document.querySelector(".chip"), channel = new MessageChannel(), started = performance.now();
    channel.port1.onmessage = () => done(performance.now() - started);
    chip.dataset.item = item;
    chip.click();
    channel.port2.postMessage(null);
}))"""


def run(quick: bool) -> Iterator[Result]:
    n_items, n_most = (3000, 60_000) if quick else (50_000, 1_000_000)
    size = len(render(simulated_findings(range(n_most)), "Simulated", None).encode())
    yield Result(f"A page about {n_most:,} items, without pictures", size / 1e6, "MB", at_most=10)
    with work_folder() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=os.environ.get("DCOMP_CHROMIUM") or shutil.which("chromium")
        )
        for shape, chain in [("balanced", False), ("chain-like", True)]:
            path = folder / f"{shape}.html"
            path.write_text(
                render(simulated_findings(range(n_items), chain=chain), "Simulated", None), "utf-8"
            )
            tab = browser.new_page(viewport={"width": 1240, "height": 900})
            tab.goto(path.as_uri())
            tab.wait_for_selector("body.ready")
            yield selecting(tab, "#tree", n_items, f"with the map and a {shape} tree on the screen")
            if not chain:
                yield selecting(tab, "#map", n_items, "with the table and the map on the screen")
                for _ in range(3):
                    tab.locator("#map .plane").press("+")
                yield selecting(tab, "#tree", n_items, "with the tree, and a map that must follow at 8x zoom")
            tab.close()
        browser.close()


def selecting(tab, heading: str, n_items: int, setting: str) -> Result:
    """With this heading in the middle of the window, so that the figures above and below it both show."""
    tab.locator(f"{heading} h2").evaluate("heading => heading.scrollIntoView({block: 'center'})")
    tab.wait_for_timeout(200)
    items = np.random.default_rng(0).integers(n_items, size=SELECTIONS).tolist()
    times = [tab.evaluate(TIME_A_SELECTION, item) for item in items]
    tab.wait_for_selector("[aria-busy]", state="detached")
    assert tab.locator("#tree .marked").text_content() == str(items[-1])
    median = statistics.median(times)
    detail = f"median {median:.1f} ms; nine in ten under {np.quantile(times, 0.9):.1f} ms"
    return Result(
        f"A selection among {n_items:,} items, {setting}",
        median / FRAME_MS,
        "frames",
        at_most=1,
        detail=detail,
    )
