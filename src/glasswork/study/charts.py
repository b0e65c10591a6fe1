"""Charts of a study's held-out predictions."""

from typing import TYPE_CHECKING

from glasswork.audit import charts
from glasswork.core.charts import Chart

if TYPE_CHECKING:
    from glasswork.study.study import Study


def overview(study: "Study") -> Chart:
    """The one chart that says most about the study."""
    evidence = study.test_rows or study.kept
    if study.classes_ is None:
        return residuals(study, 0)[0]
    if study.rule.positive is not None:
        return study.cutoff().chart()
    return charts.confusion(evidence.truth, study.rule.decide(evidence.prediction), study.classes_)


def residuals(study: "Study", output: int) -> list[Chart]:
    """Predicted against actual, and the errors."""
    evidence = study.test_rows or study.kept
    own = evidence.truth[:, output], evidence.prediction[:, output]
    return [charts.against_actual(*own, study.targets[output]), charts.errors(*own)]


def calibration(study: "Study") -> Chart:
    evidence = study.test_rows or study.kept
    return charts.calibration(evidence.truth, evidence.prediction, study.rule.positive)
