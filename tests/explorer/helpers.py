"""A small model and table, and ways to talk to an explorer that a test has started."""

import os
import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

import glasswork as gw

MARKUP = "<img src=x onerror=alert(1)>"
FEATURES = ["amount", "age", "region", MARKUP]
QUIET_CHROMIUM = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


def claims(rows=600):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "claim": [f"C{number:04}" for number in range(rows - 1)] + [MARKUP],
            "amount": rng.normal(5000, 1500, rows).round(2),
            "age": rng.integers(18, 80, rows),
            "region": pd.Categorical(rng.choice(["north", "south", MARKUP], rows)),
            MARKUP: np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
        }
    )
    odds = (table.amount - 5500) / 600 + 2 * (table.region == "north") - (table.age - 45) / 20
    return table.assign(fraud=np.where(odds + rng.logistic(size=rows) > 1, "yes", "no"))


def fitted(table):
    return HistGradientBoostingClassifier(max_iter=25, max_depth=3, random_state=0).fit(
        table[FEATURES], table.fraud
    )


def start(*arguments, **options):
    return gw.explore(*arguments, browser=False, wait=False, **options)


class Client(httpx.Client):
    def __init__(self, explorer):
        link = urlsplit(explorer.url)
        headers = {"X-Token": link.query.removeprefix("token=")}
        super().__init__(base_url=f"http://{link.netloc}", headers=headers, trust_env=False, timeout=120)

    def ask(self, view, **fields):
        answer = self.post(f"/api/{view}", json=fields)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def upload(self, kind, name, content):
        return self.post(f"/api/upload/{kind}", params={"name": name}, content=content)


def chromium_path():
    return os.environ.get("CHROMIUM") or shutil.which("chromium")


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path(), args=QUIET_CHROMIUM)


def drag(page, selector, start, end, steps=4):
    """From one point of an element to another, each as shares of its width and height."""
    box = page.locator(selector).bounding_box()
    first, last = ((box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in (start, end))
    page.mouse.move(*first)
    page.mouse.down()
    page.mouse.move(*last, steps=steps)
    page.mouse.up()
