import numpy as np
import pytest
from sklearn import metrics as reference

from glasswork.core.errors import GlassworkError
from glasswork.core.goals import Cost, FBeta, Floor, as_objective, parse_goal
from glasswork.core.labels import guess_positive
from glasswork.core.metrics import Metric, get_metric
from glasswork.core.protocols import Fold
from glasswork.core.sweep import sweep


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("count", [2, 4])
def test_class_metrics_match_scikit_learn(count, weighted):
    rng = np.random.default_rng(0)
    classes = np.array(list("abcd"[:count]))
    y = rng.choice(classes, 300)
    probability = rng.integers(1, 6, (300, count)).astype(float)
    probability /= probability.sum(axis=1, keepdims=True)
    labels = classes[probability.argmax(axis=1)]
    weights = {"sample_weight": rng.random(300) if weighted else None}
    average = {"pos_label": "b"} if count == 2 else {"average": "macro"}
    scores = probability[:, 1] if count == 2 else probability
    expected = {
        "log_loss": reference.log_loss(y, probability, **weights),
        "auc": reference.roc_auc_score(y, scores, multi_class="ovr", **weights),
        "accuracy": reference.accuracy_score(y, labels, **weights),
        "balanced_accuracy": reference.balanced_accuracy_score(y, labels, **weights),
        "precision": reference.precision_score(y, labels, **average, **weights),
        "recall": reference.recall_score(y, labels, **average, **weights),
        "f2": reference.fbeta_score(y, labels, beta=2, **average, **weights),
    }
    fold = Fold(y, classes=classes, outputs={"predict": labels, "predict_proba": probability}, **weights)
    assert {name: get_metric(name).score(fold) for name in expected} == pytest.approx(expected)


def test_value_metrics_match_scikit_learn():
    truth, prediction = np.random.default_rng(0).normal(size=(2, 50, 3))
    expected = {
        "r2": reference.r2_score(truth, prediction),
        "rmse": reference.root_mean_squared_error(truth, prediction),
        "mae": reference.mean_absolute_error(truth, prediction),
        "mape": reference.mean_absolute_percentage_error(truth, prediction),
    }
    assert {name: get_metric(name)(truth, prediction) for name in expected} == pytest.approx(expected)


def test_a_custom_metric_sees_truth_then_prediction():
    metric = Metric("gap", lambda truth, prediction: (truth - prediction).sum(), greater_is_better=False)
    assert metric([5, 5], [1, 2]) == 7


def test_sweep_matches_counting_at_each_cutoff():
    rng = np.random.default_rng(0)
    positive, scores = rng.random(80) < 0.3, rng.integers(0, 12, 80).astype(float)
    counts = sweep(positive, scores)
    assert list(counts.true_positives) == [(positive & (scores >= cut)).sum() for cut in counts.cutoff]
    assert list(counts.false_positives) == [(~positive & (scores >= cut)).sum() for cut in counts.cutoff]


@pytest.mark.parametrize(
    ("text", "goal"),
    [("Recall >= 90%", Floor("recall", 0.9)), ("cost(fn=5, fp=1)", Cost(5, 1)), ("f0.5", FBeta(0.5))],
)
def test_goals_are_read_and_spelled_back(text, goal):
    assert parse_goal(text) == goal == parse_goal(goal.name)


@pytest.mark.parametrize("text", ["recall>=90", "cost(fn=-1)", "auc>=0.9", "best", "f0"])
def test_bad_goals_are_refused(text):
    with pytest.raises(GlassworkError):
        parse_goal(text)


def test_a_cost_scores_a_fold_at_its_best_cutoff():
    scores = np.array([0.1, 0.2, 0.3, 0.4])
    fold = Fold(np.array([0, 1, 0, 1]), outputs={"predict_proba": np.column_stack([1 - scores, scores])})
    assert as_objective("cost(fn=5, fp=1)").score(fold) == 0.25


@pytest.mark.parametrize(
    ("classes", "counts", "positive"),
    [(["No", "Yes"], [1, 9], 1), ([0, 1], [1, 9], 1), ([1, 2], [7, 3], 1), (["junk", "ok"], [1, 9], 0)],
)
def test_the_positive_class(classes, counts, positive):
    assert guess_positive(np.array(classes), np.array(counts)) == positive
