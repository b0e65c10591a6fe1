"""Models from R, SAS, KNIME, Spark and others, read from PMML with no Java."""

from glasswork.pmml.estimator import NoPredictionWarning, PMMLClassifier, PMMLRegressor, load

__all__ = ["NoPredictionWarning", "PMMLClassifier", "PMMLRegressor", "load"]
