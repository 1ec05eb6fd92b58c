"""Run the Python in the documentation, and compare what it prints with what the page shows."""

import re
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(
    r"^```python\n(?P<code>(?:(?!```).*\n)*)```$(?:\n+```text\n(?P<shown>(?:(?!```).*\n)*)```$)?",
    re.MULTILINE,
)


def lines(text):
    return [line.rstrip() for line in text.strip("\n").splitlines()]


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "```python" in page.read_text("utf-8")],
    ids=lambda page: page.relative_to(ROOT).as_posix(),
)
def test_page_prints_what_it_shows(page, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    matplotlib.use("Agg")
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    examples = list(EXAMPLE.finditer(text))
    assert len(examples) == text.count("```python"), "A block is indented or left open."
    for example in examples:
        above = text.count("\n", 0, example.start("code"))
        # The padding makes a traceback point at the page's own lines.
        exec(compile("\n" * above + example["code"], page, "exec"), namespace)
        printed = capsys.readouterr().out
        if example["shown"] is not None:
            assert lines(printed) == lines(example["shown"]), f"{page.name}, line {above}"
