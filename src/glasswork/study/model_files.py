"""Opening a model from a file, whose kind is told by its content and not by its name."""

import re
import sys
import zipfile
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any

from glasswork.core.errors import GlassworkError, listing
from glasswork.core.types import FilePath

_KINDS = "a study, PMML, skops, a LightGBM or XGBoost model file, or module:name"
_REFERENCE = re.compile(r"([\w.]+):([A-Za-z_][\w.]*)")
# A pickle's own first byte, then joblib's compressors: zlib, gzip, bz2, xz, lzma, lz4.
_PICKLES = (
    b"\x80",
    b"x\x01",
    b"x^",
    b"x\x9c",
    b"x\xda",
    b"\x1f\x8b",
    b"BZh",
    b"\xfd7zXZ",
    b"]\0",
    b'\x04"M\x18',
)
# Parts of ordinary models that skops does not vouch for. None calls code that the file names, but
# their compiled code trusts the file's indices, so uploads may not hold them.
_MODEL_PARTS = re.compile(
    r"sklearn\.(tree\._tree\.Tree|neighbors\._(kd|ball)_tree\.\w+Tree\d*|metrics\._dist_metrics\.\w+Distance\d*"
    r"|ensemble\._hist_gradient_boosting\.\w+\.(TreePredictor|_BinMapper)|_loss\.\w+\.[A-Z]\w+"
    r"|calibration\._\w*Calibrat\w+|neural_network\._stochastic_optimizers\.\w+Optimizer|utils\._bunch\.Bunch)"
    r"|lightgbm\.(sklearn\.LGBM\w+|basic\.Booster)|xgboost\.(sklearn\.XGB\w+|core\.Booster)"
    r"|numpy\.dtype|builtins\.bytearray|collections\.(OrderedDict|defaultdict)"
)


def open_model(source: FilePath, *, trust_pickle: bool = False, allow_code: bool = True) -> Any:
    """Open a study, PMML, skops, a LightGBM or XGBoost model file, or `module:name`, for `as_model` to take.

    Args:
        source: A file, or `module:name` for an object in a module that Python can import from this folder.
        trust_pickle: Also open pickle and joblib files, and skops files with any types. They can run any code.
        allow_code: If false, nothing that could run code is opened, whatever `trust_pickle` says.
    """
    path = Path(source)
    try:
        with path.open("rb") as file:
            head = file.read(4096)
    except OSError as error:
        if reference := _REFERENCE.fullmatch(str(source)):
            return _import(reference[1], reference[2], allow_code)
        raise GlassworkError(f"Cannot read the model {source}: {error.strerror}. Give {_KINDS}.") from error
    try:
        return _open(path, head, trust_pickle and allow_code, allow_code)
    except GlassworkError:
        raise
    except Exception as error:  # Each library has its own errors for a damaged file.
        cause = str(error).strip().partition("\n")[0][:300] or type(error).__name__
        raise GlassworkError(
            f"Cannot open the model {path.name}: {cause}. Save it again, or use another copy."
        ) from error


def _open(path: Path, head: bytes, trusted: bool, allow_code: bool) -> Any:
    if head.startswith(b"PK"):
        with zipfile.ZipFile(path) as archive:
            is_skops = "schema.json" in archive.namelist()
        return (
            _open_skops(path, trusted, allow_code)
            if is_skops
            else import_module("glasswork.study").load(path)
        )
    # Byte-order marks, and the zeros of UTF-16, hide the first character of a text.
    text = head.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")
    if text.startswith(b"<"):
        return import_module("glasswork.pmml").load(path)
    if text.startswith(b"tree") and b"num_class=" in head:
        from lightgbm import Booster

        # Read as text here, because LightGBM stops the process at Windows line ends.
        return Booster(model_str=re.sub(r"(?m)^tree_sizes=.*\n", "", path.read_text("utf-8-sig"), count=1))
    if text.startswith(b"{") and b"learner" in head:
        return _open_xgboost(path)
    if not head.startswith(_PICKLES) and path.suffix.lower() not in (".pkl", ".pickle", ".joblib"):
        raise GlassworkError(f"{path.name} is not a model file that Glasswork knows. Give {_KINDS}.")
    if not trusted:
        raise GlassworkError(
            f"{path.name} looks like a pickle or joblib file, which can run any code when it is opened. "
            + _remedy(allow_code)
        )
    from joblib import load

    return load(path)


def _remedy(allow_code: bool) -> str:
    if allow_code:
        return "If you trust its author, pass --trust-pickle (trust_pickle=True in Python)."
    return "It cannot be opened from here; name it on the command line, or export the model as PMML."


def _open_skops(path: Path, trusted: bool, allow_code: bool) -> Any:
    from skops.io import get_untrusted_types, load

    types = get_untrusted_types(file=path)
    strangers = [name for name in types if not (allow_code and _MODEL_PARTS.fullmatch(name))]
    if strangers and not trusted:
        raise GlassworkError(
            f"{path.name} holds {listing(strangers)}, which skops does not know to be safe. {_remedy(allow_code)}"
        )
    return load(path, trusted=types)


def _open_xgboost(path: Path) -> Any:
    try:
        from xgboost import Booster
    except ImportError as error:
        raise GlassworkError(
            f"{path.name} is an XGBoost model. To open it, run: pip install xgboost"
        ) from error
    return Booster(model_file=bytearray(path.read_bytes()))


def _import(module: str, name: str, allow_code: bool) -> Any:
    if not allow_code:
        raise GlassworkError(f"{module}:{name} names Python code, which cannot be opened from here.")
    # An installed command, unlike `python`, does not look in the current folder.
    folder = str(Path.cwd())
    sys.path.insert(0, folder)
    try:
        return reduce(getattr, name.split("."), import_module(module))
    except Exception as error:
        raise GlassworkError(
            f"Cannot load {module}:{name}: {type(error).__name__}: {error}. Check that `from {module} import "
            f"{name.partition('.')[0]}` works in this folder."
        ) from error
    finally:
        sys.path.remove(folder)
