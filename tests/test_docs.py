"""The manual's Python blocks run, page by page, in an empty folder."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.M | re.S)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda page: page.stem
)
def test_python_blocks_run(page, tmp_path, monkeypatch, request):
    text = page.read_text("utf-8")
    blocks = BLOCK.findall(text)
    if any("../shared/" in block for block in blocks):
        (tmp_path / "shared").symlink_to(request.getfixturevalue("shared").parent)
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    names = {"__name__": "__main__"}
    for block in blocks:
        exec(compile(block, str(page), "exec"), names)


@pytest.mark.slow
def test_the_reference_pages_match_the_docstrings():
    for name, make in runpy.run_path(str(ROOT / "docs" / "reference.py"))["PAGES"].items():
        # Frames and spacing vary with the versions of the libraries that draw help.
        stored, fresh = (
            re.findall(r"\w+", text) for text in ((ROOT / "docs" / name).read_text("utf-8"), make())
        )
        assert sorted(stored) == sorted(fresh), "run: python docs/reference.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: f"{page.parent.name}/{page.stem}")
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
