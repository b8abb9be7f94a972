import re
from pathlib import Path

import api_page
import pytest

import aurora_jax
import cora_jax

ROOT = Path(__file__).parents[2]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md"), ROOT / "convert/README.md", ROOT / "train/README.md"])


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    titles = (re.sub(r"\]\(.*?\)", "", title) for title in re.findall(r"(?m)^#+ (.*)", prose(page)))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_the_api_page_is_that_of_the_code():
    assert api_page.PAGE.read_text(encoding="utf-8") == api_page.page(), "Run python tests/manual/api_page.py"


def test_the_api_page_has_all_that_the_packages_export():
    exported = {f"{package.__name__}.{name}" for package in (aurora_jax, cora_jax) for name in package.__all__}
    assert exported <= set(api_page.names())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_within_the_repository_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
