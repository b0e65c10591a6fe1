"""A simulator that is another program."""

import json
import os
import re
import shlex
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from glasswork.core.errors import GlassworkError, listing
from glasswork.core.types import FilePath


class RunFailed(Exception):
    """One run gave no result."""


@dataclass(frozen=True)
class Command:
    """A program that is started once for each run, and prints its result as its last line.

    That line holds one number, several (split by spaces or commas), or a JSON object of named numbers. A run
    fails if the program exits with an error or outlasts the time limit.

    Args:
        arguments: The program and its arguments, in which `{name}` stands for an input's value. If none is named,
            the values follow the arguments, in order. A string is split into words first. No shell is involved,
            so a value is never more than part of one argument.
        timeout: Seconds after which a run is stopped, with any processes that it started.
        cwd: The folder to run in.
    """

    arguments: str | Sequence[FilePath]
    timeout: float | None = None
    cwd: FilePath | None = None

    def __post_init__(self) -> None:
        if self.timeout is not None and not self.timeout > 0:
            raise GlassworkError(f"timeout must be a number of seconds above zero; got {self.timeout!r}.")
        if not self.words:
            raise GlassworkError('The command is empty. Give it as in ["./simulate", "--angle", "{angle}"].')

    @property
    def words(self) -> list[str]:
        try:
            return (
                shlex.split(self.arguments)
                if isinstance(self.arguments, str)
                else list(map(str, self.arguments))
            )
        except ValueError as error:
            raise GlassworkError(
                f"Cannot split the command into words: {error}. Give it as a list."
            ) from error

    def __call__(self, run: Mapping[str, Any]) -> Any:
        return _read_result(self._output(self._filled(run)))

    def _filled(self, run: Mapping[str, Any]) -> list[str]:
        texts = {f"{{{name}}}": str(value) for name, value in run.items()}
        program, *words = self.words
        absent = [key for key in texts if not any(key in word for word in words)]
        if len(absent) == len(texts):
            return [program, *words, *texts.values()]
        if absent:
            raise GlassworkError(
                f"The command names some inputs, but not {listing(absent)}. Name all, or none."
            )
        pattern = re.compile("|".join(map(re.escape, texts)))
        return [program, *(pattern.sub(lambda match: texts[match[0]], word) for word in words)]

    def _output(self, words: list[str]) -> str:
        try:
            process = subprocess.Popen(
                words,
                cwd=self.cwd,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                errors="replace",
                start_new_session=True,
            )
        except OSError as error:
            raise GlassworkError(f"Cannot start {words[0]!r}: {error.strerror}. Check its path.") from error
        with process:
            try:
                printed, complaints = process.communicate(timeout=self.timeout)
            except BaseException as error:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()
                if isinstance(error, subprocess.TimeoutExpired):
                    raise RunFailed(f"it was stopped after {self.timeout:g} s") from None
                raise
        if process.returncode:
            raise RunFailed(f"it exited with status {process.returncode} ({_last_line(complaints)[:200]!r})")
        return _last_line(printed)


def _last_line(text: str) -> str:
    return text.rstrip().rpartition("\n")[2].strip()


def _read_result(line: str) -> Any:
    try:
        return (
            json.loads(line)
            if line.startswith(("{", "["))
            else [float(word) for word in re.split(r"[\s,;]+", line)]
        )
    except ValueError:
        raise RunFailed(f"its last line, {line[:200]!r}, is neither numbers nor JSON") from None
