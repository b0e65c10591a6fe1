"""The main job: from a table and a goal to a study, its file and its report."""

from glasswork.study.job import run
from glasswork.study.model_files import open_model
from glasswork.study.storage import load
from glasswork.study.study import Study

__all__ = ["Study", "load", "open_model", "run"]
