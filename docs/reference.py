"""Writes api.md and commands.md from the docstrings. Run: python docs/reference.py"""

import inspect
import io
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from rich.console import Console

import glasswork
from glasswork.cli import COMMANDS, build_app

HERE = Path(__file__).resolve().parent
API_START = """# API reference

Every result has `.frame()` (pandas), `.chart()` (Altair) and a readable repr. Estimators follow scikit-learn's interface.
Those methods are listed only where they add something."""


def signature(thing: object) -> str:
    parts = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(thing).parameters.values()
        if parameter.name != "self"
    ]
    return re.sub(r"<[^<>]*>", "...", str(inspect.Signature(parts)))


def as_markdown(docstring: str) -> str:
    """Turns the entries under "Args:" and "Attributes:" into lists."""
    head, *sections = re.split(r"^(Args|Attributes):\n", docstring, flags=re.M)
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        entries = re.sub(r"^ {4}([^\s:][^:\n]*):", r"- `\1`:", re.sub(r"\n {8,}", " ", body), flags=re.M)
        head += ("Attributes:\n\n" if title == "Attributes" else "") + entries
    return head.strip()


def methods(kind: type) -> Iterator[str]:
    for name, member in vars(kind).items():
        function = (
            getattr(member, "fget", None)
            or getattr(member, "func", None)
            or getattr(member, "__func__", member)
        )
        if (
            inspect.isfunction(function)
            and function.__doc__
            and function.__module__.startswith("glasswork")
            and name[0] != "_"
        ):
            called = "" if isinstance(member, property | cached_property) else signature(getattr(kind, name))
            yield f"- `.{name}{called}`: {' '.join(inspect.getdoc(function).split(chr(10) * 2)[0].split())}"


def entry(path: str, thing: object) -> Iterator[str]:
    if not (inspect.isfunction(thing) or inspect.isclass(thing)):
        return
    is_made_by_users = not inspect.isclass(thing) or not (
        issubclass(thing, BaseException | dict) or hasattr(thing, "headline")
    )
    yield f"### {path}"
    if is_made_by_users:
        yield f"`{path}{signature(thing)}`"
    yield as_markdown(inspect.cleandoc(thing.__doc__ or ""))
    if inspect.isclass(thing):
        yield "\n".join(methods(thing))


def api() -> str:
    things = {name: getattr(glasswork, name) for name in glasswork.__all__}
    packages = {name: thing for name, thing in things.items() if inspect.ismodule(thing)}
    parts, seen = [API_START, "## gw"], set()
    for name in sorted(things.keys() - packages.keys(), key=str.lower):
        parts += entry(f"gw.{name}", things[name])
        seen.add(id(things[name]))

    def describe(path: str, package: object) -> None:
        parts.extend([f"## {path}", inspect.getdoc(package).split("\n\n")[0]])
        members = {name: getattr(package, name) for name in package.__all__}
        for name, member in members.items():
            if not inspect.ismodule(member) and id(member) not in seen:
                parts.extend(entry(f"{path}.{name}", member))
        for name, member in members.items():
            if inspect.ismodule(member):
                describe(f"{path}.{name}", member)

    for name, package in packages.items():
        describe(f"gw.{name}", package)
    return "\n\n".join(filter(None, parts)) + "\n"


def commands() -> str:
    app, parts = (
        build_app(),
        [
            "# Commands",
            "A command exits with 0, with 2 after one message on bad input, or with 130 on Ctrl-C.",
        ],
    )
    shared = ""
    for name in COMMANDS:
        for words in [[name, inner] for inner in app[name] if not inner.startswith("-")] or [[name]]:
            console = Console(file=io.StringIO(), width=116, color_system=None, legacy_windows=False)
            app.help_print(words, console=console)
            text = "\n".join(line.rstrip() for line in console.file.getvalue().splitlines())
            if reading := re.search(r"╭─ Reading files.*?╯\n?", text, flags=re.S):
                text, shared = text.replace(reading[0], ""), reading[0]
            parts += [f"## glasswork {' '.join(words)}", f"```text\n{text.strip()}\n```"]
    parts += ["## Options of the commands that read a table", f"```text\n{shared.strip()}\n```"]
    return "\n\n".join(parts) + "\n"


PAGES = {"api.md": api, "commands.md": commands}

if __name__ == "__main__":
    for file, make in PAGES.items():
        (HERE / file).write_text(make(), encoding="utf-8")
