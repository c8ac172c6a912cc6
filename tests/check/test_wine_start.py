"""Wine cannot start a process that has something at 0x7FFE0000. That is never a wheel's fault."""

import os
import shutil
import subprocess

import pytest

from helpers.native import check, library, package
from helpers.tools import require, unavailable

NO_RANDOM_ADDRESSES = 0x0040000
SQUATTER = """
#include <string.h>
#include <sys/mman.h>
__attribute__((constructor)) static void squat_once(int count, char **words) {
    bool is_victim = false;
    for (int each = 1; each < count; each++) is_victim |= strstr(words[each], VICTIM) != NULL;
    if (!is_victim || !getenv("WINELOADERNOEXEC") || access(TICKET, F_OK)) return;
    void *page = (void *)0x7FFE0000;
    if (mmap(page, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == page) unlink(TICKET);
}
"""


def wrap_wine(folder, monkeypatch, line):
    require("wine")
    wrapper = folder / "bin" / "wine"
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\n{line}\nexec {shutil.which("wine")} "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize(("victim", "code"), [("supervisor.py", 0), ("startup.py", 0), ("own-child", 3)])
def test_a_failed_start_is_tried_again_or_is_a_gap(tmp_path, monkeypatch, victim, code):
    ticket = tmp_path / "ticket"
    ticket.touch()
    squatter = library(tmp_path, "squatter", SQUATTER, flags=[f'-DVICTIM="{victim}"', f'-DTICKET="{ticket}"'])
    wrap_wine(tmp_path, monkeypatch, f"export LD_PRELOAD='{squatter}'")
    starts_child = "import subprocess; subprocess.run(['cmd', '/c', 'echo', 'own-child'], check=True)"
    ran = check(package(tmp_path, "alpha", starts_child), platform="windows")
    if ticket.exists():
        unavailable("this Wine reserves the page before anything else can take it")
    assert (ran.code, ran.result["findings"]) == (code, [])
    assert ("Wine failed to start a child process" in str(ran.result["incomplete"])) == bool(code)


@pytest.mark.parametrize("is_refused", [False, True])
def test_wine_runs_without_random_addresses_where_that_is_allowed(tmp_path, monkeypatch, is_refused):
    require("setarch")
    seen = tmp_path / "personality"
    wrap_wine(tmp_path, monkeypatch, f"cat /proc/self/personality > '{seen}'")
    if is_refused:
        (tmp_path / "bin" / "setarch").symlink_to(shutil.which("false"))
    is_allowed = subprocess.run(["setarch", "-R", "true"]).returncode == 0
    assert check(package(tmp_path, "alpha"), platform="windows").code == 0
    assert bool(int(seen.read_text(), 16) & NO_RANDOM_ADDRESSES) == is_allowed
