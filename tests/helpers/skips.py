"""A pytest plugin. With COIMPORT_TESTS_NO_SKIP set, as in CI, a skip fails unless allowed_skips.toml lists it."""

import os
import sys
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

LIST = Path(__file__).resolve().parents[1] / "allowed_skips.toml"


def is_listed(test, reason, platform=sys.platform):
    for entry in tomllib.loads(LIST.read_text("utf-8"))["skip"]:
        is_for_this_test = any(fnmatchcase(test, glob) for glob in entry.get("tests", ["*"]))
        if platform in entry["platforms"] and is_for_this_test and fnmatchcase(reason, entry["reason"]):
            return True
    return False


def fail_unless_listed(report):
    if not report.skipped or hasattr(report, "wasxfail") or not os.environ.get("COIMPORT_TESTS_NO_SKIP"):
        return report
    reason = report.longrepr[2].removeprefix("Skipped: ")
    if not is_listed(report.nodeid, reason):
        report.outcome = "failed"
        report.longrepr = f"skipped, and {LIST.name} does not allow that on {sys.platform}: {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_unless_listed((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_unless_listed((yield))
