"""The manual's code runs, its links lead somewhere, and its reference is that of the code."""

import pkgutil
import re
import runpy

import pytest
from doc_pages import ROOT, follow

PAGES = [ROOT / "README.md", ROOT / "data" / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("README.md", "lowers the plug-in's risk"),
        ("docs/library.md", "too narrow"),
        pytest.param("docs/scoring.md", "Decided 919 of 919 rows", marks=pytest.mark.slow),
    ],
)
def test_a_page_runs_as_written(page, printed, tmp_path):
    assert printed in follow(page, tmp_path)


def anchors(page):
    titles = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_dotted_names_lead_somewhere(page):
    text = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)

    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor
    for name in re.findall(r"`(pdt(?:\.\w+)+)`", text):
        assert pkgutil.resolve_name(name) is not None


def test_the_reference_is_up_to_date():
    folder = ROOT / "docs" / "reference"

    for name, text in runpy.run_path(str(folder / "generate.py"))["pages"]().items():
        assert (folder / name).read_text(encoding="utf-8") == text, "run `make docs`"
