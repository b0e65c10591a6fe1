"""Sharing devices among the networks that train at once in this process."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Condition
from typing import Any

from glasswork.core.errors import GlassworkError, import_extra

_busy: Counter[str] = Counter()
_changed = Condition()


def find_devices(device: Any) -> list[str]:
    """The devices that `device=` stands for: "cpu", "auto", "cuda" (every GPU), one of PyTorch's names, or a list."""
    if isinstance(device, list | tuple) and device:
        return [name for item in device for name in find_devices(item)]
    if str(device) == "cpu":
        return ["cpu"]
    torch = import_extra("torch", "torch", f"device={device!r}")
    if device in ("auto", "cuda") and torch.cuda.is_available():
        return [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if device == "auto":
        return ["cpu"]
    try:
        torch.zeros(1, device=str(device)).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0].split(". ")[0].rstrip(".")
        raise GlassworkError(
            f'PyTorch cannot use device={device!r}: {reason}. Use "cpu", or "auto" for a GPU if there is one.'
        ) from error
    return [str(device)]


@contextmanager
def lease(devices: Sequence[str], cap: int) -> Iterator[str]:
    """The least busy of `devices`, waiting while each already trains `cap` networks. The CPU has no cap."""
    with _changed:
        _changed.wait_for(lambda: any(name == "cpu" or _busy[name] < cap for name in devices))
        device = min(devices, key=_busy.__getitem__)
        _busy[device] += 1
    try:
        yield device
    finally:
        with _changed:
            _busy[device] -= 1
            _changed.notify_all()
