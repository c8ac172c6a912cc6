"""The manual's links lead somewhere, and the tutorial works as written."""

import re
import subprocess

import pytest

from helpers.tools import REPOSITORY, require_linux

PAGES = [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("[!.]*/README.md"), *REPOSITORY.glob("docs/**/*.md")]


def anchors_of(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere():
    broken, followed = [], set()
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            followed.add(target.name)
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append((page.name, file, anchor))
    assert broken == []
    assert "tutorial.md" in followed


@pytest.mark.slow
def test_the_tutorial_from_a_fresh_clone(tmp_path):
    require_linux("git", "g++")
    subprocess.run(["git", "clone", "--quiet", REPOSITORY, tmp_path / "coimport"], check=True)
    blocks = re.findall(r"```sh\n(.*?)```", (tmp_path / "coimport/docs/tutorial.md").read_text("utf-8"), re.DOTALL)
    script = re.sub(r"(?m)^(.*?) +# fails$", r'code=0; \1 || code=$?; test "$code" = 1', "".join(blocks))
    assert subprocess.run(["bash", "-exc", script], cwd=tmp_path / "coimport").returncode == 0
