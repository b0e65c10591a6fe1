"""The explorer"""

import statistics
import time
from functools import partial

import numpy as np
import pandas as pd

import glasswork as gw
from benchmarks.harness import DATA, Row, seconds
from tests.explorer.helpers import Client, chromium, start

# Milliseconds from an edit to the frame after the one that shows its prediction.
_WHAT_IF = """(field, value) => new Promise((resolve) => {
  const started = performance.now();
  const done = () => requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - started)));
  const watcher = new MutationObserver(() => (watcher.disconnect(), done()));
  watcher.observe(document.querySelector("#local-summary"), { childList: true });
  field.value = value;
  field.dispatchEvent(new Event("input"));
})"""
_REDRAW = "performance.getEntriesByName('overview').at(-1).duration"


def _settle(page):
    page.wait_for_selector("[role=tabpanel]:visible")
    page.wait_for_selector("[aria-busy=true]", state="detached")


def _what_ifs(page, values, pause):
    field, times = page.locator("#local-table input[type=number]").first, []
    for value in values:
        times.append(field.evaluate(_WHAT_IF, value))
        if pause:
            _settle(page)
    return statistics.median(times)


def case_browser():
    """Headless Chromium with no GPU, at 1440 × 900, sharing two cores with the server. The model is the study of the
    junk listings, and the table is their labelled file, repeated to 10,000 rows. A what-if runs from the edit to the
    painted answer. A redraw is the script's whole work for one move of the pointer. Both are medians."""
    table = gw.read(DATA / "tables" / "junk_labelled.csv")
    study = gw.run(table, target="Junk", goal="recall>=0.9")
    table = table.iloc[np.arange(10_000) % len(table)]
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        with start(study, table) as explorer:
            started = time.perf_counter()
            page.goto(explorer.url)
            page.wait_for_selector(".axis", state="attached")
            yield Row("First lines drawn, from the server being up", time.perf_counter() - started, target=2)
            page.wait_for_selector("#lines[data-done=true]")
            _settle(page)
            yield Row("All 10,000 lines and their strategies", time.perf_counter() - started)

            track = page.locator("[data-axis=prediction] .track").bounding_box()
            third = np.quantile(study.predict_proba(table)[:, 1], 2 / 3)
            page.mouse.move(track["x"] + 5, track["y"] + 1)
            page.mouse.down()
            redraws = []
            for step in range(15):
                page.mouse.move(track["x"] + 5, track["y"] + track["height"] * (1 - third) + step % 3)
                redraws.append(page.evaluate(_REDRAW))
            page.mouse.up()
            yield Row(
                f"Redraw with {page.text_content('#selected-count')}",
                statistics.median(redraws),
                target=30,
                unit="ms",
            )

            page.click("[data-view=row]")
            _settle(page)
            yield Row("What-if, SHAP", _what_ifs(page, range(1, 8), pause=True), target=100, unit="ms")
            yield Row(
                "What-if, SHAP, edits without a pause",
                _what_ifs(page, range(8, 15), pause=False),
                target=100,
                unit="ms",
            )
            page.get_by_role("radio", name="Surrogate").check()
            _settle(page)
            yield Row("What-if, surrogate", _what_ifs(page, range(15, 22), pause=True), target=100, unit="ms")


def case_requests():
    """Each request's time through HTTP, on a 100-tree LightGBM model: the first call, which may predict the whole
    table, or fit a surrogate."""
    from lightgbm import LGBMClassifier

    for rows, columns in ((1_000_000, 30), (5000, 200)):
        table = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, columns))).add_prefix("c")
        table["y"] = table.c0 * table.c1 + table.c2 > 1
        model = LGBMClassifier(n_jobs=1, verbose=-1).fit(table.iloc[:5000, :-1], table.y[:5000])
        size, started = f"{rows:,} × {columns}", time.perf_counter()
        with start(model, table) as explorer, Client(explorer) as client:
            yield Row(f"{size}: start", time.perf_counter() - started)
            for view in ("describe", "lines", "local", "context", "evidence", "rules", "cases", "decision"):
                yield Row(f"{size}: {view}", seconds(partial(client.ask, view, row=5), repeats=1))
