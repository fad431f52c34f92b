"""The code in the README and the manual is real: Python blocks run, C++ blocks are compiled."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text(), re.M | re.S)


def pages_with(language, but=None):
    pages = [page for page in PAGES if blocks(page, language) and page.name != but]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def without_spacing(code):
    return "".join(code.split())


@pages_with("python", but="command-line.md")  # tests/cli runs its blocks between its commands.
def test_python_blocks_run_in_order(page, tmp_path):
    script = tmp_path / "page.py"
    script.write_text("\n".join(blocks(page, "python")))
    subprocess.run([sys.executable, script], cwd=tmp_path, check=True)


@pages_with(r"cpp|c\+\+|c")
def test_cpp_blocks_come_from_compiled_code(page):
    compiled = [
        without_spacing(path.read_text())
        for folder in ("examples", "tests", "include", "src", "bindings")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in {".h", ".c", ".cc", ".cu", ".cuh"}
    ]
    for block in blocks(page, r"cpp|c\+\+|c"):
        assert any(without_spacing(block) in source for source in compiled), block


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)[^)\s]*\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_links_to_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
