"""The pages are run: each `console` block must print what it shows, where a line of `...` stands for any lines."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from limits_page import render_page

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def read_page(page):
    return page.read_text(encoding="utf-8")


def find_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", read_page(page), re.DOTALL | re.MULTILINE)


def parametrize_pages(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if find_code_blocks(page, language)], ids=lambda p: p.name
    )


@parametrize_pages("console")
def test_commands_print_what_is_shown(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for session in re.split(r"^\$ ", "".join(find_code_blocks(page, "console")), flags=re.MULTILINE)[1:]:
        command, *shown = session.splitlines()
        process = subprocess.run(
            f"({command}) 2>&1", shell=True, cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8"
        )
        printed = process.stdout
        # 1 means findings or differences, and 2 an error, which the page must then show.
        assert process.returncode in (0, 1) or any("error: " in line for line in shown), f"$ {command}\n{printed}"
        pattern = "".join(r"(?:.*\n)*?" if line.strip() == "..." else re.escape(line) + "\n" for line in shown)
        assert re.fullmatch(pattern, printed), f"$ {command}\n{printed}"


@parametrize_pages("python")
def test_python_examples_run(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    exec("\n".join(find_code_blocks(page, "python")), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)(?:#([^)]+))?\)", read_page(page)):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", read_page(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_page_of_relations_is_current(cli):
    assert cli("rules", "list", "--format", "markdown").stdout == read_page(ROOT / "docs" / "relations.md")


def test_the_page_of_limits_is_current():
    assert render_page() == read_page(ROOT / "docs" / "limits.md")
