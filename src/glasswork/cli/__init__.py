"""The command line: parse, call, show. Commands import what they need when they run, so `--help` is instant."""

import io
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from cyclopts import App, CycloptsError, Parameter

import glasswork
from glasswork.core.errors import GlassworkError

#: Each is a module here, holding a function or a cyclopts App of the same name.
COMMANDS = ("demo", "inspect", "run", "predict", "quantify", "explain", "audit", "sensitivity", "explore")


def build_app(commands: Sequence[str] = COMMANDS) -> App:
    app = App(
        name="glasswork",
        help=glasswork.__doc__,
        version=glasswork.__version__,
        default_parameter=Parameter(negative=()),
        suppress_keyboard_interrupt=False,
        result_action="return_int_as_exit_code_else_zero",
    )
    for position, name in enumerate(commands):
        app.command(getattr(import_module(f"glasswork.cli.{name}"), name), name=name)
        app[name].sort_key = position
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status: 2 for bad input, 130 for Ctrl-C."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    app = build_app(words[:1] if words and words[0] in COMMANDS else COMMANDS)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *where: print(f"glasswork: {message}", file=sys.stderr)  # type: ignore
            return int(app(words, exit_on_error=False))
    except CycloptsError:
        return 2
    except GlassworkError as error:
        print(f"glasswork: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        sys.stdout = None
        return 0
    except KeyboardInterrupt:
        return 130
