"""After Ctrl-C, a kill or damage to the cache, the next run is right and nothing stays behind."""

import os
import signal
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from helpers.native import check, library, package
from helpers.tools import coimport, require


def wait_until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("it never happened")


def processes_with(mark):
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        try:
            if mark.encode() in path.read_bytes() and b"startup.py" in path.with_name("cmdline").read_bytes():
                found.append(path.parent.name)
        except OSError:
            continue
    return found


@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_an_interrupted_run_leaves_no_child(tmp_path, platform, name, code):
    require(*(["wine"] if platform == "windows" else []))
    waits = "import time\nif 'WAIT_FILE' in os.environ: open(os.environ['WAIT_FILE'], 'w').close(), time.sleep(600)"
    wheel, mark, started = package(tmp_path, "alpha", waits), uuid.uuid4().hex, tmp_path / "started"
    process = subprocess.Popen(
        [sys.executable, "-m", "coimport", "check", wheel, f"--platform={platform}"],
        env=os.environ | {"WAIT_MARK": mark, "WAIT_FILE": str(started)},
        stderr=subprocess.PIPE,
    )
    wait_until(started.exists)
    assert processes_with(mark)
    process.send_signal(getattr(signal, name))
    assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == code
    wait_until(lambda: not processes_with(mark))
    assert check(wheel, platform=platform).code == 0


@pytest.fixture
def own_cache(tmp_path):
    return {"XDG_CACHE_HOME": str(tmp_path / "cache é")}


@pytest.mark.parametrize("pattern", ["*.so", "__init__.py", "*.pyc", ".coimport-seal", "*"])
def test_damage_to_the_cache_is_mended(tmp_path, own_cache, pattern):
    wheel = package(tmp_path, "alpha", "os.abort()", [library(tmp_path, "core", "")])
    first = check(wheel, env=own_cache)
    damaged = [
        path for path in Path(own_cache["XDG_CACHE_HOME"]).rglob(pattern) if path.is_file() and not path.is_symlink()
    ]
    for path in damaged:
        path.write_bytes(path.read_bytes()[:20])
    again = check(wheel, env=own_cache)
    assert damaged
    assert again.code == first.code == 1, again.text
    assert again.first["observations"] == first.first["observations"]


def test_a_changed_wheel_is_not_served_from_the_cache(tmp_path):
    assert check(package(tmp_path, "alpha", "os.getpid()")).code == 0
    assert check(package(tmp_path, "alpha", "os.abort( )")).code == 1


def test_runs_share_one_cache_at_once(tmp_path, own_cache):
    wheel = package(tmp_path, "alpha")
    with ThreadPoolExecutor() as pool:
        assert [ran.code for ran in pool.map(lambda _: check(wheel, env=own_cache), range(3))] == [0, 0, 0]


def test_the_cache_is_measured_and_pruned(tmp_path, own_cache):
    def cache(*arguments):
        return coimport("cache", *arguments, env=own_cache, with_json=False)

    assert check(package(tmp_path, "alpha", "#" * 300_000), env=own_cache).code == 0
    root = Path(own_cache["XDG_CACHE_HOME"], "coimport")
    (root / "mine").mkdir()
    (root / "mine" / "notes").touch()
    assert "environments 0.3 MB" in " ".join(cache().text.split())
    assert "Freed 0.0 MB" in cache("prune", "--older-than=1").text
    assert "total 0.0 MB" in " ".join(cache("prune").text.split())
    assert (root / "mine" / "notes").exists()
