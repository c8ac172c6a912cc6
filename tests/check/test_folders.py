import pytest

from coimport.probe.folders import Mirrors
from helpers.tools import write_files


@pytest.mark.parametrize(
    "change",
    [
        lambda data: (data / "a.txt").write_text("new"),
        lambda data: (data / "a.txt").unlink(),
        lambda data: (data / "more").mkdir(),
    ],
)
def test_a_mirror_is_lent_again_only_if_nothing_changed_it(change, tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path, {"data/a.txt": "old"}))
    mirrors = Mirrors()
    with mirrors.borrowed() as first, mirrors.borrowed() as second:
        assert first != second
        change(first / "data")
    with mirrors.borrowed() as third, mirrors.borrowed() as fourth:
        assert (third, first.exists()) == (second, False)
        assert [(path.name, path.read_text()) for path in (fourth / "data").iterdir()] == [("a.txt", "old")]
    del mirrors
    assert (third.exists(), (tmp_path / "data/a.txt").read_text()) == (False, "old")
