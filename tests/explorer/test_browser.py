"""Each view in Chromium, with the numbers on the page checked against the Python API."""

import json
import re
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.datasets import load_iris
from sklearn.linear_model import LinearRegression, LogisticRegression

import glasswork as gw
from tests.explorer.helpers import FEATURES, MARKUP, chromium, chromium_path, drag, start

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not chromium_path(), reason="needs chromium on PATH")]
PATIENCE = 120_000
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    """A page that must raise no error, open no dialog, hold no injected element, and ask no other host."""
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        context.set_default_timeout(PATIENCE)
        opened, faults, hosts = context.new_page(), [], set()
        opened.on("pageerror", lambda error: faults.append(error))
        opened.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        opened.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        opened.on("request", lambda request: hosts.add(urlsplit(request.url.removeprefix("blob:")).hostname))
        yield opened
        assert not faults and hosts == {"127.0.0.1"}
        assert opened.locator("img").count() == 1


def settled(page):
    expect(page.locator("[role=tabpanel]:visible")).to_have_count(1)
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    return page


def in_link(page, name):
    # Asked of the page itself, since `page.url` learns of a change a moment later.
    return json.loads(parse_qs(page.evaluate("location.hash.slice(1)"))[name][0])


def figure(text):
    return float(re.sub("[,%+]", "", text).replace("−", "-"))


def contributions_shown(page):
    lines = settled(page).locator("#local-table tbody tr").all()
    shown = {
        line.locator("th").text_content(): figure(line.locator(".number").text_content()) for line in lines
    }
    return [shown[name] for name in FEATURES]


def risk(model, rows):
    return model.predict_proba(rows[FEATURES])[:, 1]


def test_configuration_changes_the_explanation_and_its_faithfulness(page, explorer, model, table):
    row = table.iloc[[7]]
    page.goto(f"{explorer.url}#view=row&row=7")
    assert contributions_shown(page) == pytest.approx(
        gw.explain.contributions(model, row).values[0], abs=0.006
    )
    page.get_by_label("Path").check()
    page.get_by_label("Class", exact=True).select_option("no")
    path = gw.explain.contributions(model, row, method="path", output="no")
    assert contributions_shown(page) == pytest.approx(path.values[0], abs=0.006)

    page.get_by_role("radio", name="Surrogate").check()
    options = {"output": "no", "samples": 2000}
    changes = [
        ({}, lambda: None),
        ({"kind": "tree"}, lambda: page.select_option("#set-kind", "tree")),
        ({"width": 2.0}, lambda: page.fill("#set-width", "1")),
        ({"kernel": "uniform"}, lambda: page.select_option("#set-kernel", "uniform")),
        ({"samples": 300}, lambda: (page.fill("#set-samples", "300"), page.press("#set-samples", "Enter"))),
        ({"sampler": "lime"}, lambda: page.select_option("#set-sampler", "lime")),
        (
            {"features": ["amount"]},
            lambda: (page.check("#feature-list [value=amount]"), page.check("#set-only")),
        ),
    ]
    for change, act in changes:
        act()
        near = gw.explain.surrogate(model, row, table, **(options := options | change))
        assert contributions_shown(page) == pytest.approx(near.effects, abs=0.001)
        assert figure(page.text_content("#faithfulness b").split()[1]) == pytest.approx(near.r2, abs=0.0051)


def test_a_poor_surrogate_is_marked(page, explorer, model, table):
    assert not gw.explain.surrogate(
        model, table.iloc[[7]], table, sampler="lime", width=0.03, samples=2000
    ).trusted
    page.goto(f"{explorer.url}#view=row&row=7&explainer=surrogate&sampler=lime&width=0.03")
    expect(page.locator("#local .warning")).to_contain_text("too poor to trust these contributions")
    expect(page.locator("#faithfulness")).to_contain_text("Too poor to trust")


def test_brush_strategy_and_click_in_the_overview(page, explorer, model, table):
    page.goto(explorer.url)
    expect(page.locator("#lines")).to_have_attribute("data-done", "true")
    drag(page, "[data-axis=prediction] .track", (0.5, 0.6), (0.5, 0.1))
    drag(page, "[data-axis='f:age'] .track", (0.5, 0.55), (0.5, 0))
    brushes, age = in_link(page, "brushes"), gw.explain.contributions(model, table).frame().age
    assert brushes["prediction"] == pytest.approx([0.4, 0.9], abs=0.01)
    chosen = (
        pd.Series(risk(model, table)).between(*brushes["prediction"]) & age.between(*brushes["f:age"])
    ).to_numpy()
    expect(page.locator("#selected-count")).to_have_text(f"{chosen.sum()} selected")
    expect(page.locator("#subgroup .rule")).to_have_text(str(gw.explain.describe(table[FEATURES], chosen)))

    page.reload()
    expect(page.locator("#selected-count")).to_have_text(f"{chosen.sum()} selected")
    box = page.locator("[data-axis=prediction] .track").bounding_box()
    page.mouse.click(
        box["x"] + box["width"] + 2, box["y"] + box["height"] * (1 - np.median(risk(model, table)[chosen]))
    )
    opened = in_link(page, "row")
    assert chosen[opened]
    expect(page.locator("#local-verdict output")).to_have_text(f"{risk(model, table)[opened]:.1%}")

    page.go_back()
    page.click("text=Review these rows")
    expect(page.locator("#case-pager")).to_contain_text(f"of {chosen.sum()}")
    page.go_back()
    page.click("#selection >> text=Clear")
    expect(settled(page).locator(".cluster").first).to_be_visible()
    sizes = [
        int(re.search(r"(\d+) rows", text)[1])
        for text in page.locator(".cluster > span > .note").all_text_contents()
    ]
    assert sizes == pytest.approx(gw.explain.strategies(model, table).frame().rows.tolist(), abs=10)
    page.locator(".cluster").nth(1).click()
    expect(page.locator("#selected-count")).to_have_text(f"{sizes[1]} selected")


def test_the_overview_of_surrogates_has_an_axis_for_r2(page, model, table):
    few = table.head(25)
    scores = np.array(
        [gw.explain.surrogate(model, few.iloc[[at]], few, width=0.5, samples=200).r2 for at in range(25)]
    )
    with start(model, few) as explorer:
        page.goto(f"{explorer.url}#explainer=surrogate&width=0.5&samples=200")
        expect(page.locator("#lines")).to_have_attribute("data-done", "true")
        page.locator("[data-axis=r2] .track").press("ArrowUp")
        expect(page.locator("#selected-count")).to_have_text(f"{(scores >= 0.75).sum()} selected")
        settled(page)


def test_what_if_by_typing_dragging_and_keys(page, explorer, model, table):
    def follows_the_edits():
        row = table.iloc[[7]].assign(**in_link(page, "edits"))
        assert contributions_shown(page) == pytest.approx(
            gw.explain.contributions(model, row).values[0], abs=0.006
        )
        assert page.text_content("#local-verdict output") == f"{risk(model, row)[0]:.1%}"
        assert float(page.input_value("#local-table [aria-label=amount]")) == row.amount.item()
        return row

    page.goto(f'{explorer.url}#view=row&row=7&features=["amount","age","region"]&wide=true')
    page.fill("#local-table [aria-label=amount]", "7250")
    page.select_option("#local-table [aria-label=region]", MARKUP)
    assert in_link(page, "edits") == {"amount": 7250, "region": MARKUP}
    follows_the_edits()

    drag(page, "[data-cell='1,0']", (0.3, 0.3), (0.5, 0.75))
    row = follows_the_edits()
    assert row.amount.item() == pytest.approx(table.amount.quantile([0.005, 0.995]).mean(), rel=0.03)
    assert row.age.item() == pytest.approx(18 + 61 / 4, abs=1)
    page.locator("[data-cell='1,1'] .handle").press("ArrowRight")
    assert follows_the_edits().age.item() == row.age.item() + 2

    page.click("[data-view=review]")
    expect(page.locator("#case-verdict output")).to_have_text(page.text_content("#local-verdict output"))
    page.click("[data-view=overview]")
    expect(page.locator(".tip.opened")).to_have_text("Row 7, what if")
    page.click("[data-view=row]")
    page.click("#undo-all")
    expect(page.locator("#local-verdict output")).to_have_text(f"{risk(model, table)[7]:.1%}")


def test_stale_requests_are_dropped(page, explorer, model, table):
    def once_held(count):
        # The browser reports a held request some time after it was made, and only during a call to it.
        for _ in range(PATIENCE // 20):
            if len(held) < count:
                page.wait_for_timeout(20)
        return held[count - 1]

    page.goto(f"{explorer.url}#view=row&row=7")
    held = []
    settled(page).route("**/api/local", lambda route: held.append(route))
    for amount in ("1000", "2000", "3000", "9000"):
        page.fill("#local-table [aria-label=amount]", amount)
    before = page.text_content("#local-verdict output")
    once_held(1).continue_()
    last = once_held(2)
    assert page.text_content("#local-verdict output") == before
    assert [route.request.post_data_json["edits"] for route in held] == [{"amount": 1000}, {"amount": 9000}]
    last.continue_()
    expect(page.locator("#local-verdict output")).to_have_text(
        f"{risk(model, table.iloc[[7]].assign(amount=9000))[0]:.1%}"
    )


def test_case_review(page, explorer, model, table):
    def listed():
        return [
            int(line.get_attribute("data-row")) for line in settled(page).locator("#cases tr[data-row]").all()
        ]

    page.goto(f"{explorer.url}#view=review")
    by_risk = np.argsort(-risk(model, table), kind="stable").tolist()
    assert listed() == by_risk[:50]
    page.get_by_label("Next page").click()
    assert listed() == by_risk[50:100]
    page.click("[data-sort=row]")
    assert listed() == list(range(50))
    page.fill("#set-search", "no such claim")
    expect(page.locator("#cases")).to_contain_text("No row matches")
    page.fill("#set-search", "c012")
    assert listed() == list(range(120, 130))
    page.click("tr[data-row='122']")
    page.keyboard.press("ArrowDown")

    found = gw.explain.contributions(model, table.iloc[[123]]).summary()
    assert settled(page).locator(".features figcaption b").all_text_contents() == found.feature.tolist()
    assert [*map(figure, page.locator(".features .badge").all_text_contents())] == pytest.approx(
        found.contribution, abs=0.006
    )
    rules = gw.explain.rules(model, table.iloc[[123]], table)
    assert [lane.get_attribute("aria-label") for lane in page.locator(".lane svg").all()] == [
        *map(str, rules)
    ]
    expect(page.locator(".lane").first).to_contain_text(f"Precision {rules[0].precision:.1%}")
    with page.expect_download() as download:
        page.click("#export")
    saved = download.value.path().read_text("utf-8")
    assert download.value.suggested_filename == "case-123.html"
    assert "C0123" in saved and f"{risk(model, table)[123]:.1%}" in saved


def test_decision(page, explorer, model, table):
    def agrees_with(cut):
        counts = settled(page).locator("#confusion output").all_text_contents()
        assert [*map(figure, counts)] == cut.confusion().to_numpy().ravel().tolist()
        for name, key, factor in (
            ("flagged", "flagged", 100),
            ("recall", "recall", 100),
            ("cost", cut.goal.name, 1),
        ):
            shown = re.findall(r"\d[\d.]*", page.text_content(f"[data-measure={name}]"))
            assert [*map(float, shown)] == pytest.approx(
                factor * cut.frame().loc[key].to_numpy(), abs=0.0006 * factor
            )

    page.goto(f"{explorer.url}#view=decision")
    drag(settled(page), "#scores", (0.5, 0.5), (0.3, 0.5))
    assert in_link(page, "threshold") == pytest.approx(0.3, abs=0.005)
    page.locator("#cut").press("ArrowRight")
    agrees_with(
        gw.decide.at(table.fraud, risk(model, table), in_link(page, "threshold"), goal="cost(fn=1, fp=1)")
    )
    page.fill("#set-fn", "8")
    cheapest = gw.decide.threshold(table.fraud, risk(model, table), goal="cost(fn=8, fp=1)")
    agrees_with(cheapest)
    assert in_link(page, "threshold") == pytest.approx(cheapest.value)


def test_uploads_good_and_bad_with_200_long_names(page, tmp_path):
    names = [f"reading_of_the_sensor_at_the_far_end_of_line_{number}" for number in range(200)]
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 200)).round(3), columns=names)
    booster = LGBMRegressor(n_estimators=10, min_child_samples=5, n_jobs=1, verbose=-1).fit(
        wide, 3 * wide[names[170]] + wide[names[5]]
    )
    booster.booster_.save_model(tmp_path / "model.txt")
    wide.to_csv(tmp_path / "wide.csv", index=False)
    wide[names[:3]].to_csv(tmp_path / "narrow.csv", index=False)
    with start() as explorer:
        page.goto(explorer.url)
        expect(page.locator("#welcome")).to_contain_text("up to 200 MB")
        page.set_input_files(
            "#model-file", {"name": f"{MARKUP}.pkl", "mimeType": "text/plain", "buffer": b"\x80\x04N."}
        )
        expect(page.locator("#notice")).to_contain_text(f"{MARKUP}.pkl looks like a pickle")
        with page.expect_file_chooser() as chooser:
            page.click("text=Upload a model")
        chooser.value.set_files(tmp_path / "model.txt")
        expect(page.locator("#model-ready")).to_contain_text("model.txt")
        page.set_input_files("#table-file", tmp_path / "narrow.csv")
        expect(page.locator("#main > .error")).to_contain_text("lacks the columns")
        page.set_input_files("#table-file", tmp_path / "wide.csv")
        expect(page.locator("#lines")).to_have_attribute("data-done", "true")
        expect(page.locator(".axis .name").nth(1)).to_have_attribute("title", names[170])
        expect(page.locator("#axis-pager")).to_contain_text("of 200")
        for view in ("overview", "review", "decision", "row"):
            page.click(f"[data-view={view}]")
            assert settled(page).locator("#main").evaluate("main => main.scrollWidth <= main.clientWidth")
            expect(page.locator(".error")).to_have_count(0)
        shown = figure(page.text_content("#local-verdict output"))
        assert shown == pytest.approx(booster.predict(wide)[in_link(page, "row")], rel=1e-3)
        page.fill("#local-filter", "line_199")
        expect(page.locator("#local-table tbody tr:visible")).to_have_count(1)
    page.fill("#local-table tbody tr:visible input", "1")
    expect(page.locator("#local .error")).to_contain_text("does not answer")


def test_quantities_in_a_narrow_range_stay_apart(page):
    table = pd.DataFrame({"flow": np.linspace(100_000, 100_400, 81)})
    model = LinearRegression().fit(table, 1 + (table.flow - 100_000) * 1e-7)
    with start(model, table) as explorer:
        page.goto(f"{explorer.url}#row=41")
        expect(page.locator("#lines")).to_have_attribute("data-done", "true")
        drag(page, "[data-axis=prediction] .track", (0.5, 0.506), (0.5, -0.01))
        expect(page.locator("#selected-count")).to_have_text("41 selected")
        page.click("[data-view=review]")
        expect(page.locator("#case-verdict output")).to_have_text("1.000021")
        expect(page.locator("#evidence .ticks")).to_contain_text("100,200")
        settled(page)


def test_the_predicted_class_and_coming_back_from_a_table_that_failed(page):
    X, y = load_iris(return_X_y=True, as_frame=True)
    with start(LogisticRegression(max_iter=500).fit(X, y), X) as explorer:
        page.goto(f"{explorer.url}#view=row&row=120")
        expect(page.locator("#local-verdict")).to_contain_text("predicted as 2")
        page.fill("#local-filter", "petal")
        page.set_input_files(
            "#table-file", {"name": "a.csv", "mimeType": "text/csv", "buffer": b"a,b\n1,2\n3,4\n"}
        )
        expect(page.locator("#main > .error")).to_be_visible()
        page.evaluate("location.hash = 'view=row&model=0&table=0&row=120'")
        expect(page.locator("#main > .error")).to_have_count(0)
        settled(page).fill("#local-filter", "")
        expect(page.locator("#local-table tbody tr:visible")).to_have_count(4)


def test_the_example(page, monkeypatch):
    # Fitted here and handed over, so that the page's patience does not have to cover a fit on a busy machine.
    study = gw.run(gw.datasets.listings(), target="junk")
    monkeypatch.setattr("glasswork.study.run", lambda table, target: study)
    with start() as explorer:
        page.goto(explorer.url)
        page.click("#example")
        page.click("[data-view=review]")
        highest = study.predict_proba(gw.datasets.listings(seed=1))[:, 1].max()
        expect(page.locator("#case-verdict output")).to_have_text(f"{highest:.1%}")
        page.locator("[data-view=review]").press("ArrowRight")
        counts = settled(page).locator("#confusion output").all_text_contents()
        assert [*map(figure, counts)] == study.cutoff().confusion().to_numpy().ravel().tolist()
