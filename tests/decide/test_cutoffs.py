import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import fbeta_score

import glasswork as gw

SEPARATION, PREVALENCE = 1.8, 0.25


def draw(rows, seed):
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < PREVALENCE
    return y.astype(int), rng.normal(size=rows) + SEPARATION * y


def true_rate(rate, cutoff):
    recall, alarms = stats.norm.sf(cutoff - SEPARATION), stats.norm.sf(cutoff)
    precision = PREVALENCE * recall / (PREVALENCE * recall + (1 - PREVALENCE) * alarms)
    return {"recall": recall, "specificity": 1 - alarms, "precision": precision}[rate]


@given(st.integers(0, 10_000))
def test_cost_and_f_beta_match_trying_every_cutoff(seed):
    y, scores = draw(60, seed)
    scores = scores.round(1)

    def cost(cutoff):
        return 5 * (y * (scores < cutoff)).sum() + ((1 - y) * (scores >= cutoff)).sum()

    def f2(cutoff):
        return 5 * (y * (scores >= cutoff)).sum() / (4 * y.sum() + (scores >= cutoff).sum())

    assert cost(gw.decide.threshold(y, scores, goal="cost(fn=5, fp=1)").value) == min(
        map(cost, [*scores, np.inf])
    )
    assert f2(gw.decide.threshold(y, scores, goal="f2").value) == pytest.approx(max(map(f2, scores)))


@pytest.mark.parametrize(
    "goal",
    [
        "recall>=0.9",
        "recall>=0.25",
        "specificity>=0.99",
        "specificity>=0.5",
        "precision>=0.7",
        "precision>=0.4",
    ],
)
def test_floors_hold_on_the_population_without_waste(goal):
    rate, level = goal.split(">=")
    cutoffs = [gw.decide.threshold(*draw(1500, seed), goal=goal).value for seed in range(300)]
    rates = true_rate(rate, np.array(cutoffs))
    assert 0.925 <= np.mean(rates >= float(level)) < 1
    assert rates.mean() < float(level) + 0.075


def test_groups_are_what_is_counted():
    held = {"groups": [], "rows": []}
    for seed in range(200):
        y, scores = (np.repeat(part, 10) for part in draw(400, seed))
        for unit, groups in (("groups", np.repeat(np.arange(400), 10)), ("rows", None)):
            cut = gw.decide.threshold(y, scores, goal="recall>=0.8", groups=groups)
            held[unit].append(true_rate("recall", cut.value) >= 0.8)
    assert np.mean(held["groups"]) >= 0.93 > 0.8 > np.mean(held["rows"])


def test_an_unsupported_floor_says_what_it_needs():
    with pytest.raises(gw.GlassworkError, match=r"needs 29 positive rows.*recall>=0\.\d"):
        gw.decide.threshold(*draw(60, 0), goal="recall>=0.9")
    y, noise = draw(2000, 0)[0], draw(2000, 1)[1]
    with pytest.raises(gw.GlassworkError, match=r"best that they support is about precision>=0\.[12]"):
        gw.decide.threshold(y, noise, goal="precision>=0.9")
    with pytest.raises(gw.GlassworkError, match="Only flagging every row"):
        gw.decide.threshold(y, np.zeros(2000), goal="recall>=0.9")


def test_goals_that_no_cutoff_serves():
    y, scores = draw(2000, 0)
    with pytest.raises(gw.GlassworkError, match="auc does not depend on the cut-off"):
        gw.decide.threshold(y, scores, goal="auc")
    with pytest.raises(gw.GlassworkError, match=r"flags every row.*floor"):
        gw.decide.threshold(y, scores, goal="recall")
    assert "every row" in repr(gw.decide.threshold(y, scores, goal="f200"))
    assert not gw.decide.threshold(y, scores, goal="f2").remarks()


@pytest.mark.parametrize(("no", "yes"), [("No", "Yes"), ("N", "Y"), (1, 2), ("ok", "junk")])
def test_any_labels_give_the_same_cutoff(no, yes):
    y, scores = draw(500, 0)
    cut = gw.decide.threshold(np.where(y, yes, no), scores, goal="f1")
    assert cut.value == gw.decide.threshold(y, scores, goal="f1").value
    assert repr(yes) in repr(cut)


def test_scores_of_the_other_class_are_refused():
    y, scores = draw(500, 0)
    with pytest.raises(gw.GlassworkError, match="positive=0"):
        gw.decide.threshold(y, -scores, goal="f1")
    assert gw.decide.threshold(y, -scores, goal="f1", positive=0).recall > 0.8


def test_intervals_cover():
    covered = []
    recall, specificity = true_rate("recall", 1.0), true_rate("specificity", 1.0)
    cost = 5 * PREVALENCE * (1 - recall) + (1 - PREVALENCE) * (1 - specificity)
    truth = pd.Series({"recall": recall, "precision": true_rate("precision", 1.0), "cost(fn=5, fp=1)": cost})
    for seed in range(200):
        table = gw.decide.at(*draw(600, seed), 1.0, goal="cost(fn=5, fp=1)").frame().loc[truth.index]
        covered.append((table["low"] <= truth) & (truth <= table["high"]))
    assert np.mean(covered, axis=0).min() >= 0.91


def test_comparisons_and_charts():
    y, scores = draw(800, 0)
    cut = gw.decide.threshold(y, scores, goal="recall>=0.9")
    others = cut.alternatives()
    assert others.loc["no safety margin", "flagged"] < others.loc["this cut-off", "flagged"] < 1
    assert cut.confusion().to_numpy().sum() == 800
    betas = gw.decide.compare_betas(y, scores, betas=[1, 3])
    assert betas.frame().loc[3, "f_beta"] == pytest.approx(
        fbeta_score(y, scores >= betas.thresholds[3].value, beta=3)
    )
    for kind in ("tradeoff", "roc", "precision_recall", "confusion"):
        assert cut.chart(kind).to_dict()["layer"]
    assert betas.chart().to_dict()["mark"] and gw.decide.curves(y, scores).chart("roc").to_dict()["layer"]


def test_costs_among_many_classes():
    chances = [[0.6, 0.3, 0.1], [0.98, 0.01, 0.01]]
    decided = gw.decide.under_costs(
        chances, {("c", "a"): 20, ("c", "b"): 20}, classes=list("abc"), y=["c", "a"]
    )
    assert list(decided.labels) == ["c", "a"]
    assert decided.expected_cost == pytest.approx([0.9, 0.21])
    assert np.trace(decided.confusion()) == 2


def test_a_cost_from_few_mistakes_has_no_negative_end():
    y = np.arange(178) % 2
    scores = np.where(np.arange(178) < 2, 1 - y, y)
    value, low, high = gw.decide.at(y, scores, 0.5, goal="cost(fn=1, fp=1)").frame().iloc[-1]
    assert 0 < low < value == pytest.approx(2 / 178) and high > 3 * value
