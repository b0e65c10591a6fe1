"""The files that commands write."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from glasswork.core.errors import GlassworkError

Output = Annotated[Path | None, Parameter(name=["--output", "--out", "-o"])]


def check_outputs(
    inputs: Iterable[Path | str | None], *outputs: Path | None, chart: Path | None = None
) -> None:
    """Refuse, before any work, a chart of an unknown kind and a file that would replace an input."""
    if chart is not None and chart.suffix.lower() not in (".png", ".svg", ".html"):
        raise GlassworkError(f"--chart must end in .png, .svg or .html; got {chart}.")
    # A study may be named by its folder.
    needed = [path for source in inputs if source for path in (Path(source), Path(source) / "model.study")]
    for written in filter(None, (*outputs, chart)):
        same = (
            written.samefile(path)
            if written.exists() and path.exists()
            else written.resolve() == path.resolve()
            for path in needed
        )
        if any(same):
            raise GlassworkError(f"Writing to {written} would replace an input. Name another file.")


def draw(result: Any, path: Path) -> None:
    """A result's chart as an image, or as a page with its table."""
    from glasswork.core.files import replacing, write_text
    from glasswork.core.page import bullets, figure, page, table, tag
    from glasswork.core.results import with_labels

    if path.suffix.lower() == ".html":
        parts = (
            tag("h1", result.headline()),
            figure(result.chart()),
            table(with_labels(result.summary()), 5000),
            bullets(result.remarks()),
        )
        write_text(path, page(result.headline(), *parts))
        return
    with replacing(path) as draft:
        result.chart().save(draft, format=path.suffix.lower()[1:])
