"""Ready-made learners, each with the scaling that it needs and a space to search."""

from glasswork.models.catalogue.entries import classifier, classifiers, regressor, regressors
from glasswork.models.catalogue.learner import Learner

__all__ = ["Learner", "classifier", "classifiers", "regressor", "regressors"]
