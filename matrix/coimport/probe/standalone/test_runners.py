"""Tells the log what pytest and unittest ran, since their exit code may be hidden. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from coimport.probe.standalone.event_log import EventLog, facts_of
else:
    from event_log import facts_of

PLUGIN = "_coimport_pytest"


def watch_pytest(config: Any, log: EventLog) -> None:
    counts: dict[str, Any] = {"passed": 0, "failed": []}

    def pytest_runtest_logreport(report: Any) -> None:
        counts["passed"] += report.passed and report.when == "call"
        pytest_collectreport(report)

    def pytest_collectreport(report: Any) -> None:
        counts["failed"] += [report.nodeid] if report.failed else []

    def pytest_exception_interact(call: Any) -> None:
        error = call.excinfo.value
        log(
            "test-failed",
            **facts_of(error.__cause__ if type(error).__name__ == "CollectError" and error.__cause__ else error),
        )

    def pytest_sessionfinish() -> None:
        log("tests", **counts)
        counts.update(passed=0, failed=[])

    plugin = sys.modules[PLUGIN] = type(sys)(PLUGIN, __doc__)
    for hook in (pytest_runtest_logreport, pytest_collectreport, pytest_exception_interact, pytest_sessionfinish):
        setattr(plugin, hook.__name__, hook)
    config.default_plugins = (*getattr(config, "default_plugins", ()), PLUGIN)


def watch_unittest(runner: Any, log: EventLog) -> None:
    run = runner.TextTestRunner.run

    def run_and_count(self: Any, suite: Any) -> Any:
        result = run(self, suite)
        failed = [test.id() for test, _ in (*result.failures, *result.errors)]
        log("tests", passed=max(result.testsRun - len(result.skipped) - len(failed), 0), failed=failed)
        return result

    runner.TextTestRunner.run = run_and_count


WATCHED = {"_pytest.config": watch_pytest, "unittest.runner": watch_unittest}
