"""One door for models, and the catalogue of learners."""

from glasswork.core.model import Model
from glasswork.models.door import as_model

__all__ = ["Model", "as_model"]
