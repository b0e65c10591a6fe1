import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import glasswork as gw
from glasswork.study import grouping, prevalence
from tests.quantify.helpers import World, groups_of_half, study_coverage


@pytest.fixture(scope="module")
def world():
    return World.make()


@pytest.fixture(scope="module")
def study(world):
    return gw.run(world.draw(4000, np.random.default_rng(0))[0], target="left", goal="prevalence", n_jobs=1)


@pytest.fixture(scope="module")
def saved(study, tmp_path_factory):
    path = tmp_path_factory.mktemp("prevalence") / "model.study"
    study.save(path)
    return path


@pytest.fixture
def random():
    return np.random.default_rng(1)


def holds(found, truth, width):
    return found.low[1] <= truth <= found.high[1] < found.low[1] + width


def test_the_goal_chooses_a_quantifier_that_survives_saving(study, saved, world, random):
    errors = [entry["mae"] for entry in study.quantifier["candidates"]]
    assert study.quantifier["mae"] == min(errors) < 0.06
    assert json.loads(json.dumps(study.quantifier)) == study.quantifier
    batch, _ = world.draw(500, random)
    found = gw.load(saved).prevalence(batch, shift="prior")
    assert found.method == study.quantifier["method"]
    pd.testing.assert_frame_equal(found.frame(), study.prevalence(batch, shift="prior").frame())


def test_a_new_mix_of_classes_is_prior_shift(study, world, random):
    batch, truth = world.draw(4000, random, world.with_prevalence(0.85))
    found = study.prevalence(batch)
    assert (found.shift, found.fits_mixture) == ("prior", True)
    assert holds(found, truth, 0.15)
    assert "Prior shift" in repr(found)
    assert study.prevalence(batch, shift="covariate").high[1] < 0.6


def test_half_of_a_column_is_covariate_shift(study, world, random):
    batch, truth = world.draw(2000, random, world.table["spend"] > 0)
    found, forced = study.prevalence(batch), study.prevalence(batch, shift="prior")
    assert found.shift == "covariate"
    assert holds(found, truth, 0.08)
    assert "'spend'" in repr(found)
    assert forced.low[1] > truth + 0.1
    assert "cannot be trusted" in repr(forced)


@pytest.mark.parametrize("rows", [1, 20, 3000])
def test_where_the_data_cannot_tell_the_interval_spans_both(study, world, random, rows):
    batch, truth = world.draw(rows, random)
    found, *told = (study.prevalence(batch, shift=shift) for shift in ("auto", "prior", "covariate"))
    assert found.shift == "either"
    assert found.low == pytest.approx(np.minimum(told[0].low, told[1].low))
    assert found.high == pytest.approx(np.maximum(told[0].high, told[1].high))
    assert holds(found, truth, 0.1 if rows == 3000 else 1.01)
    assert rows < 3000 or abs(found.value[1] - truth) < 0.02


def test_drift_in_a_column_that_does_not_matter_does_not_hide_prior_shift(study, world, random):
    batch, truth = world.draw(3000, random, world.with_prevalence(0.7) * (world.table["noise"].abs() > 1))
    found = study.prevalence(batch)
    assert found.low[1] < truth < found.high[1]
    assert abs(found.value[1] - truth) < 0.2


def test_a_column_in_other_units_or_left_empty_is_called_out(study, world, random):
    batch, _ = world.draw(300, random)
    assert study.prevalence(batch).unfamiliar == ()
    for spend in (batch["spend"] * 1000, np.nan):
        found = study.prevalence(batch.assign(spend=spend))
        assert found.unfamiliar == ("spend",)
        assert "Most values of 'spend' are unlike" in repr(found)


def test_an_absent_column_that_the_model_dropped_cannot_be_grouped_by(study, world, random):
    lean, (batch, _) = replace(study, record=replace(study.record, unused=["noise"])), world.draw(50, random)
    assert lean.prevalence(batch.assign(noise=1e6)).unfamiliar == ()
    with pytest.raises(gw.GlassworkError, match="no column 'noise'"):
        lean.prevalence(batch.drop(columns="noise"), by="noise")


def test_groups_equal_their_own_batches_however_the_file_is_cut(study, world, random, tmp_path, monkeypatch):
    batch, _ = world.draw(900, random)
    batch = batch.assign(shop=np.resize(["North", " north", "North", "South", "7", ""], 900)).sort_values(
        "shop"
    )
    batch.to_csv(tmp_path / "new.csv", index=False)
    monkeypatch.setattr(prevalence, "ROWS_AT_ONCE", 140)
    by_region, by_shop = (study.prevalence(tmp_path / "new.csv", by=by) for by in ("Region", "shop"))
    assert by_region.groups == list("ABCDEF")
    assert by_region.value.shape == by_region.low.shape == by_region.high.shape == (6, 2)
    assert by_region["C"].high == pytest.approx(study.prevalence(batch[batch["region"] == "C"]).high)
    assert {shop: one.rows for shop, one in by_shop.estimates.items()} == {
        "7": 150,
        "North": 450,
        "South": 150,
        "(missing)": 150,
    }


def test_the_command_goes_by_month_with_a_table_and_a_chart(saved, world, random, tmp_path, cli):
    months = [world.draw(1500, random, world.with_prevalence(share))[0] for share in (0.05, 0.85)]
    days = [f"{day % 28 + 1}/{month}/2024" for month in (9, 10) for day in range(1500)]
    pd.concat(months).assign(seen=days).drop(columns="left").to_csv(new := tmp_path / "new.csv", index=False)
    status, out, _ = cli(
        "quantify", saved, new, "--by", "seen", "-o", tmp_path / "out.csv", "--chart", tmp_path / "by.html"
    )
    assert status == 0
    assert "Prevalences by seen from 3,000 rows" in out
    table = pd.read_csv(tmp_path / "out.csv").query("`class` == 'yes'")
    assert table["seen"].tolist() == ["2024-09", "2024-10"]
    assert ((table["low"] < [0.05, 0.85]) & (table["high"] > [0.05, 0.85])).all()
    assert "<svg" in (tmp_path / "by.html").read_text("utf-8")
    assert "2024Q4" in cli("quantify", saved, new, "--by", "seen", "--every", "quarter")[1]


def test_bad_input_names_its_cause(saved, world, random, tmp_path, cli, monkeypatch):
    monkeypatch.setattr(grouping, "MOST_GROUPS", 20)
    world.draw(50, random)[0].to_csv(new := tmp_path / "new.csv", index=False)
    world.table[:0].to_csv(empty := tmp_path / "empty.csv", index=False)
    for arguments, message in (
        ([new, "--by", "regoin"], "Did you mean 'region'"),
        ([new, "--by", "spend"], "more than 20 values"),
        ([new, "--confidence", "95"], "between 0 and 1"),
        ([new, "-o", new], "would replace an input"),
        ([new, "--chart", tmp_path / "chart.doc"], ".png"),
        ([empty], "no rows"),
    ):
        status, _, error = cli("quantify", saved, *arguments)
        assert status == 2
        assert message in error


def test_many_classes_one_of_them_a_single_row(world, random):
    table = world.draw(3000, random)[0].reset_index(drop=True)
    kind = pd.Series(
        np.where(
            table["left"] == "yes",
            "left",
            np.where(table["age"] + random.normal(0, 0.5, 3000) > 0, "old", "young"),
        )
    )
    table = table.drop(columns="left").assign(kind=kind.mask(kind.index == 0, "odd"))
    study = gw.run(table[:1500], target="kind", goal="prevalence", n_jobs=1)
    batch = table[1500:][(table["kind"][1500:] != "old") | (random.random(1500) < 0.2)]
    found, truth = (
        study.prevalence(batch),
        batch["kind"].value_counts(normalize=True).reindex(study.classes_, fill_value=0),
    )
    assert ((found.low <= truth) & (truth <= found.high)).all()
    assert found.value.sum() == pytest.approx(1)
    assert '"facet"' in study.prevalence(batch, by="region").chart().to_json(validate=False)


@pytest.mark.slow
def test_the_default_covers_under_both_shifts_without_needless_width(world):
    studies = [
        gw.run(world.draw(3000, np.random.default_rng(seed))[0], target="left", n_jobs=1)
        for seed in range(15)
    ]
    found = study_coverage(studies, world, (100, 2000), 6)
    for name in dict.fromkeys(name for name, _ in found):
        assert (found[name, 100][0] + found[name, 2000][0]) / 2 >= 0.93, name
    for name, most in {
        "no shift": 1.1,
        "one region": 1.1,
        "half of one column": 1.1,
        "prior shift": 1.8,
    }.items():
        assert found[name, 2000][1] < most, name


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "target", "by"), [("junk_labelled.csv", "Junk", "State"), ("telco.csv", "Churn", "Contract")]
)
def test_real_groups(shared, file, target, by):
    found = groups_of_half(gw.read(shared / "tables" / file), target, by, 0)
    (held, error, rows), (_, prior_error, _) = found["auto"].T, found["prior"].T
    assert held.mean() >= 0.9
    assert np.average(error, weights=rows) < min(0.025, np.average(prior_error, weights=rows) / 2)
