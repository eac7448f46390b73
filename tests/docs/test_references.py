"""Every link, anchor, path and module that a Markdown page names exists."""

import re
from functools import cache
from importlib.util import find_spec

import pytest

from testing import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("probes/**/*.md")])
PACKAGES = sorted(ROOT.glob("*/flinch_*"))
FOLDERS = {package.parent.name for package in PACKAGES} | {
    ".ci",
    "deploy",
    "docs",
    "helm",
    "loadtests",
    "testing",
    "tests",
}
MADE_BY_THE_USER = {"deploy/.env"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@cache
def repository_paths():
    return [f"/{path.relative_to(ROOT)}" for folder in FOLDERS for path in (ROOT / folder).rglob("*")]


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


@each_page
def test_paths_from_the_root_exist(page):
    paths = re.findall(r"(?<![\w./-])([\w.]+)(/[\w./-]*\w)", page.read_text())
    named = {folder + rest for folder, rest in paths if folder in FOLDERS}
    assert not {path for path in named - MADE_BY_THE_USER if not (ROOT / path).exists()}


@each_page
def test_python_files_named_by_the_end_of_their_path_exist(page):
    named = set(re.findall(r"`([\w/]+\.py)`", prose(page)))
    assert not {name for name in named if not any(path.endswith(f"/{name}") for path in repository_paths())}


def test_modules_to_run_exist():
    manual = "".join(page.read_text() for page in PAGES if page.name != "CHANGELOG.md")  # which names former ones
    modules = set(re.findall(r"python -m ([\w.]*\w)", manual))
    assert modules
    assert not {module for module in modules if not find_spec(module)}
