"""The classic study: is the best classifier also the best quantifier?

PCC with logistic regression is tuned over 10 values of C and 2 class weights, once for its error on 1,000
shifted samples of 500 and once for accuracy. Both winners, and three methods that correct for prior shift, then
meet 1,000 samples of rows that played no part.

    python examples/reviews_quantification.py FOLDER

FOLDER holds movieReviewSnippets_GroundTruth.txt from github.com/cjhutto/vaderSentiment: sentences from Pang and
Lee (2004), rated by people for Hutto and Gilbert (ICWSM 2014). A sentence is positive if its rating is above 0.
"""

import csv
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

import glasswork as gw

GRID = {"C": list(np.logspace(-4, 5, 10)), "class_weight": [None, "balanced"]}
PROTOCOL = gw.quantify.UPP(sample_size=500, repeats=1000)


def load(folder):
    """Tf-idf matrices and labels: 60% of the sentences to train on, and 40% to test."""
    path = Path(folder) / "movieReviewSnippets_GroundTruth.txt"
    rows = pd.read_csv(
        path, sep="\t", names=["id", "rating", "text"], encoding="latin-1", quoting=csv.QUOTE_NONE
    )
    labels = (rows["rating"] > 0).to_numpy(dtype=int)
    text, test_text, y, y_test = train_test_split(
        rows["text"], labels, test_size=0.4, stratify=labels, random_state=0
    )
    words = TfidfVectorizer(min_df=5, sublinear_tf=True).fit(text)
    return words.transform(text), y, words.transform(test_text), y_test


def select_for_quantification(X, y):
    space = {f"classifier__{name}": values for name, values in GRID.items()}
    quantifier, objective = (
        gw.quantify.PCC(LogisticRegression(max_iter=1000)),
        gw.quantify.ShiftError("mae", PROTOCOL),
    )
    return gw.tune.search(quantifier, space, X, y, method="grid", objective=objective, cv=0.4, n_jobs=1)


def study(folder):
    """The settings chosen each way, and the comparison on the test rows."""
    X, y, X_test, y_test = load(folder)
    for_error = select_for_quantification(X, y)
    for_accuracy = gw.tune.search(
        LogisticRegression(max_iter=1000), GRID, X, y, method="grid", objective="accuracy", cv=0.4
    )
    accurate = for_accuracy.best_estimator
    quantifiers = {
        "PCC, chosen for quantification": for_error.best_estimator,
        "PCC, chosen for accuracy": gw.quantify.PCC(accurate).fit(X, y),
        **{name: getattr(gw.quantify, name)(accurate).fit(X, y) for name in ("PACC", "EMQ", "KDEyML")},
    }
    chosen = {"quantification": for_error.best_params, "accuracy": for_accuracy.best_params}
    return chosen, gw.quantify.compare(quantifiers, X_test, y_test, protocol=PROTOCOL)


if __name__ == "__main__":
    chosen, comparison = study(sys.argv[1] if len(sys.argv) > 1 else "../shared/data/reviews")
    for purpose, params in chosen.items():
        print(f"Chosen for {purpose}:", ", ".join(f"{name}={value}" for name, value in params.items()))
    print(comparison)
    for kind in ("diagonal", "bias", "shift"):
        comparison.chart(kind).save(f"reviews_{kind}.png")
    print("Drew reviews_diagonal.png, reviews_bias.png and reviews_shift.png.")
