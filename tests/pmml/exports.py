"""Pipelines for sklearn2pmml to export, and rows with gaps and unseen categories to try them on."""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, neighbors, neural_network, preprocessing, svm, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.multioutput import MultiOutputRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

NUMBERS, LEVELS = ["size", "age", "rooms"], ["region", "kind"]


def make_table(rows, seed, gaps=0.1, unseen=False):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "size": random.normal(50, 10, rows).round(2),
            "age": random.exponential(10, rows).round(1),
            "rooms": random.integers(1, 7, rows).astype(float),
            "region": random.choice(["north", "south", "far east", "west", *["moon"] * unseen], rows),
            "kind": random.choice(["flat", "house", "barn", *["tent"] * unseen], rows),
            "note": [
                " ".join(random.choice(["Big", "small", "old,", "sunny", "damp!"], 4)) for _ in range(rows)
            ],
        }
    )
    score = (
        table["size"] / 10 - table["age"] / 8 + (table["region"] == "south") * 2 + random.normal(0, 0.7, rows)
    )
    score += (table["kind"] == "barn") * table["rooms"] / 3
    targets = {
        "value": score,
        "count": np.exp(score / 3),
        "two": pd.Series(np.where(score > 4.5, "yes", "no")),
        "three": pd.Series(np.digitize(score, [3.8, 5.5])),
    }
    targets = {name: column.rename("y") for name, column in targets.items()}
    targets["pair"] = pd.DataFrame({"y1": score, "y2": table["age"] / 2})
    for name in NUMBERS + LEVELS:
        table[name] = table[name].mask(random.random(rows) < gaps)
    return table, targets


def pipelines():
    """Name -> (unfitted pipeline, kind of target)."""
    from sklearn2pmml import decoration
    from sklearn2pmml import preprocessing as extra
    from sklearn2pmml.feature_extraction.text import Splitter
    from sklearn2pmml.pipeline import PMMLPipeline
    from xgboost import XGBClassifier, XGBRegressor

    def filled(*steps):
        numbers = make_pipeline(SimpleImputer(add_indicator=True), *steps or [preprocessing.StandardScaler()])
        levels = make_pipeline(
            decoration.CategoricalDomain(invalid_value_treatment="as_missing"),
            SimpleImputer(strategy="most_frequent"),
            preprocessing.OneHotEncoder(sparse_output=False),
        )
        return ColumnTransformer([("n", numbers, NUMBERS), ("c", levels, LEVELS)])

    def ignoring():
        encoder = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        return ColumnTransformer([("n", "passthrough", NUMBERS), ("c", encoder, LEVELS)])

    def native():
        levels = [
            (
                name,
                decoration.CategoricalDomain(dtype="category", invalid_value_treatment="as_missing"),
                [name],
            )
            for name in LEVELS
        ]
        steps = ColumnTransformer([("n", "passthrough", NUMBERS), *levels], verbose_feature_names_out=False)
        return steps.set_output(transform="pandas")

    def derived():
        domain = decoration.ContinuousDomain(
            missing_value_replacement=40.0,
            invalid_value_treatment="as_is",
            outlier_treatment="as_extreme_values",
            low_value=35,
            high_value=65,
        )
        formula = "numpy.log(X[0] + 1) * X[1] if pandas.notnull(X[0]) and pandas.notnull(X[1]) else -1.0"
        bins = make_pipeline(SimpleImputer(), preprocessing.KBinsDiscretizer(4, encode="onehot-dense"))
        lookup = extra.LookupTransformer({"north": 1.0, "south": 2.5}, default_value=0.0)
        return ColumnTransformer(
            [
                ("d", make_pipeline(domain, preprocessing.PowerTransformer()), ["size"]),
                ("e", extra.ExpressionTransformer(formula), ["age", "rooms"]),
                ("b", bins, ["age"]),
                (
                    "l",
                    make_pipeline(SimpleImputer(strategy="constant", fill_value="none"), lookup),
                    ["region"],
                ),
            ]
        )

    def text():
        return ColumnTransformer(
            [("t", TfidfVectorizer(norm=None, tokenizer=Splitter(), token_pattern=None), "note")]
        )

    few = {"n_estimators": 12, "random_state": 0}
    quiet = {"n_estimators": 25, "verbose": -1, "n_jobs": 1}
    boost = {"n_estimators": 60, "max_depth": 4, "n_jobs": 1}
    members = [("a", linear_model.LogisticRegression()), ("b", tree.DecisionTreeClassifier(max_depth=3))]
    gapped = ensemble.RandomForestRegressor(**few)
    gapped.pmml_options_ = {"allow_missing": True, "compact": False}
    logistic, ridge = linear_model.LogisticRegression, linear_model.Ridge
    cases = {
        "linear": (filled(), ridge(), "value"),
        "poisson": (filled(), linear_model.PoissonRegressor(), "count"),
        "logistic": (filled(), logistic(), "two"),
        "softmax": (filled(preprocessing.MinMaxScaler(), PCA(3)), logistic(), "three"),
        "polynomial": (
            filled(preprocessing.RobustScaler(), preprocessing.PolynomialFeatures(2)),
            ridge(),
            "value",
        ),
        "derived": (derived(), ridge(), "value"),
        "text": (text(), logistic(), "two"),
        "logged": (filled(), TransformedTargetRegressor(ridge(), func=np.log, inverse_func=np.exp), "count"),
        "pair": (filled(), MultiOutputRegressor(ridge()), "pair"),
        "tree": (filled(), tree.DecisionTreeClassifier(max_depth=5, random_state=0), "three"),
        "forest": (filled(), ensemble.RandomForestClassifier(**few), "three"),
        "forest-gaps": (ignoring(), gapped, "value"),
        "boosting": (filled(), ensemble.GradientBoostingClassifier(**few), "two"),
        "histogram": (ignoring(), ensemble.HistGradientBoostingClassifier(max_iter=10), "three"),
        "adaboost": (filled(), ensemble.AdaBoostRegressor(**few), "value"),
        "voting": (filled(), ensemble.VotingClassifier(members, voting="soft", weights=[1, 2]), "two"),
        "hard-voting": (filled(), ensemble.VotingClassifier(members), "three"),
        "stacking": (filled(), ensemble.StackingClassifier(members, cv=2), "three"),
        "isotonic": (filled(), CalibratedClassifierCV(logistic(), method="isotonic", cv=2), "two"),
        "bayes": (filled(), GaussianNB(), "three"),
        "svc": (filled(), svm.SVC(), "three"),
        "svr": (filled(), svm.SVR(kernel="poly"), "value"),
        "linear-svc": (filled(), svm.LinearSVC(), "three"),
        "neighbours": (filled(), neighbors.KNeighborsRegressor(weights="distance"), "value"),
        "neighbours-vote": (filled(), neighbors.KNeighborsClassifier(), "two"),
        "network": (filled(), neural_network.MLPClassifier((6,), max_iter=20, random_state=0), "two"),
        "network-pair": (filled(), neural_network.MLPRegressor(hidden_layer_sizes=(6,), max_iter=20), "pair"),
        "lightgbm": (native(), LGBMRegressor(**quiet), "value"),
        "lightgbm-two": (native(), LGBMClassifier(**quiet), "two"),
        "lightgbm-three": (ignoring(), LGBMClassifier(**quiet), "three"),
        "lightgbm-poisson": (native(), LGBMRegressor(objective="poisson", **quiet), "count"),
        "xgboost": (native(), XGBRegressor(enable_categorical=True, **boost), "value"),
        "xgboost-three": (ignoring(), XGBClassifier(**boost), "three"),
    }
    return {
        name: (PMMLPipeline([("columns", columns), ("model", model)]), target)
        for name, (columns, model, target) in cases.items()
    }
