"""A package that takes a fixed lock file as it is imported, while coimport's processes overlap."""

import pytest

from helpers.releases import Release

# With one core nothing would overlap, so there the lock only has to do no harm.
LOCKS = """
import fcntl
lock = open({path!r}, "a")
try:
    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
except OSError:
    {refusal}
"""


def add_locking(release, more="", refusal="raise"):
    release.add({"_core": ""}, code=LOCKS.format(path=str(release.root / "lock"), refusal=refusal) + more)


def test_it_passes_one_process_at_a_time(tmp_path):
    release = Release(tmp_path)
    add_locking(release)
    assert release.run() == 0, release.ran.text
    failed = [record for record in release.cell["scenarios"] if record["failures"]]
    assert all(record["excuse"] == "one-at-a-time" for record in failed)


@pytest.mark.parametrize("every", [5, 40], ids=["during-the-experiment", "after-it"])
def test_the_same_error_without_an_overlap_still_blocks(tmp_path, every):
    release = Release(tmp_path)
    sometimes = f"lock.write('.'); lock.flush()\nif lock.tell() % {every} == 0: raise BlockingIOError('busy')"
    add_locking(release, sometimes, refusal="raise BlockingIOError('busy') from None")
    assert release.run() == 1
