"""An exercise works on copies of the user's files."""

import os

import pytest

from coimport.probe.mirrors import Mirrors
from helpers.native import check, package
from helpers.tools import posix_only, write_files

PLACES = ["large.bin", ".hidden/state", "many/1199.txt", "../beside/file", "../../../far", "linked/file", "alias"]
WRITES = """
import ctypes, os, subprocess
libc = ctypes.CDLL(None)
for path in {places}:
    assert open(path).read().startswith("mine"), path
    file = libc.open(path.encode(), os.O_WRONLY | os.O_TRUNC)
    assert libc.write(file, b"native", 6) == 6
    subprocess.run(["sh", "-c", "echo shell >> " + path], check=True)
    open(path, "a").write("python")
    os.remove(path)
"""


@pytest.fixture
def working(tmp_path):
    folder = write_files(tmp_path / "a/b/c", {f"many/{number}.txt": "mine" for number in range(1200)})
    write_files(folder, {".hidden/state": "mine", "../beside/file": "mine", "../../../far": "mine"})
    write_files(folder, {"large.bin": "mine" * 100_000})
    write_files(tmp_path, {"disk/file": "mine", "disk/other": "mine"})
    (folder / "linked").symlink_to(tmp_path / "disk")
    (folder / "alias").symlink_to(tmp_path / "disk/other")
    (folder / "loop").symlink_to(folder)
    return folder


def model(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"weights")
    os.truncate(path, 100 * 2**20)


@posix_only
def test_no_write_by_a_relative_path_reaches_the_users_files(working, tmp_path):
    ran = check(package(tmp_path, "alpha"), exercises={"alpha": WRITES.format(places=PLACES)}, cwd=working)
    for place in PLACES:
        assert not (working / place).read_text().replace("mine", ""), place
    assert ran.code == 0, ran.text


def test_a_large_file_that_only_an_error_names_is_fetched(tmp_path):
    model(tmp_path / "work/store/net.bin")
    write_files(tmp_path, {"work/settings": "store/net.bin"})
    source = "assert open(open('settings').read(), 'rb').read(7) == b'weights'"
    ran = check(package(tmp_path, "alpha"), exercises={"alpha": source}, cwd=tmp_path / "work")
    assert ran.code == 0, ran.text


@pytest.mark.parametrize(
    ("source", "copied"),
    [
        ("print()", []),
        ("load('models/a.onnx')", ["a.onnx"]),
        ("load(Path('models') / 'b.onnx')", ["b.onnx"]),
        ("load(f'models/{name}.onnx')", ["a.onnx", "b.onnx", "c.bin"]),
        ("glob('**/*.onnx')", ["a.onnx", "b.onnx"]),
        ("os.listdir('models')", ["a.onnx", "b.onnx", "c.bin"]),
    ],
)
def test_a_large_model_is_copied_only_if_the_exercise_names_it(source, copied, tmp_path):
    for name in ("a.onnx", "b.onnx", "c.bin"):
        model(tmp_path / "models" / name)
    with Mirrors(tmp_path).borrowed([source]) as mirror:
        assert sorted(os.listdir(mirror / "models")) == copied


@pytest.mark.parametrize(
    "change",
    [
        lambda data: (data / "a.txt").write_text("newer"),
        lambda data: (data / "a.txt").unlink(),
        lambda data: (data / "more").mkdir(),
    ],
)
def test_only_what_a_run_changed_is_copied_again(change, tmp_path):
    write_files(tmp_path, {"data/a.txt": "old"})
    model(tmp_path / "net.onnx")
    mirrors = Mirrors(tmp_path)
    with mirrors.borrowed(["'net.onnx'"]) as first:
        copied_at = (first / "net.onnx").stat().st_ctime_ns
        change(first / "data")
    with mirrors.borrowed([]) as second:
        assert (second / "net.onnx").stat().st_ctime_ns == copied_at
        assert {path.name: path.read_text() for path in (second / "data").iterdir()} == {"a.txt": "old"}


def test_runs_at_the_same_time_have_their_own_mirrors(tmp_path):
    mirrors = Mirrors(tmp_path)
    with mirrors.borrowed([]) as first, mirrors.borrowed([]) as second:
        assert first != second
