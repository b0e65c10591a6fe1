"""The Java tools as oracles, all in one JVM inside this process."""

import tempfile
from functools import cache
from pathlib import Path

import joblib


@cache
def start():
    import jpmml_evaluator
    import jpype
    import jpype.imports
    import pypmml
    import sklearn2pmml

    homes = [Path(package.__file__).parent for package in (sklearn2pmml, jpmml_evaluator, pypmml)]
    jars = [str(jar) for home in homes for jar in sorted(home.rglob("*.jar")) if "telemetry" not in jar.name]
    jpype.startJVM("-XX:+UseSerialGC", classpath=jars, convertStrings=True)
    return jpype.JClass


def export(pipeline, path):
    """What `sklearn2pmml` writes. Its command starts a JVM a file and reports failures online; its library does not."""
    from sklearn2pmml import _escape

    java = start()
    java("org.jpmml.sklearn.SkLearnUtil").initOnce()
    with tempfile.TemporaryDirectory() as folder:
        joblib.dump(_escape(pipeline, escape_func=_escape), Path(folder) / "pipeline", compress=3)
        storage = java("org.jpmml.python.StorageUtil").createStorage(java("java.io.File")(folder, "pipeline"))
        loaded = java("org.jpmml.sklearn.SkLearnUnpickler")().load(storage)
        storage.close()
    converter = java("org.jpmml.sklearn.EncodableUtil")
    stream = java("java.io.FileOutputStream")(str(path))
    serializer = java("org.jpmml.model.metro.MetroJAXBSerializer")()
    serializer.serializePretty(converter.encodePMML(converter.toEncodable(loaded)), stream)
    stream.close()


def jpmml(path):
    """jpmml-evaluator as a function from a table to its results. A row that it rejects is all gaps."""
    from jpmml_evaluator import make_evaluator

    start()
    evaluator = make_evaluator(str(path), backend="jpype", lax=True)
    return lambda table: evaluator.evaluateAll(table, error_col=None, parallelism=1)[0]


def pmml4s(path):
    """The reader behind pypmml, given a table as pypmml gives it."""
    from io import StringIO

    import pandas as pd

    model = start()("org.pmml4s.model.Model").fromFile(str(path))

    def predict(table):
        results = model.predict(table.to_json(orient="split", index=False, double_precision=15))
        return pd.read_json(StringIO(results), orient="split", precise_float=True)

    return predict
