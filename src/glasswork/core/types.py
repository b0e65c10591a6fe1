"""Type names used throughout."""

from os import PathLike
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
#: A NumPy array, a sparse matrix, or any dataframe that narwhals takes.
Table: TypeAlias = Any
FilePath: TypeAlias = str | PathLike[str]
