"""Tells the log what test runners ran, and of the errors that Python only prints.

PYTEST_DONT_REWRITE
"""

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

    def pytest_sessionstart() -> None:
        log("testing")

    def pytest_sessionfinish() -> None:
        log("tests", **counts)
        counts.update(passed=0, failed=[])

    plugin = sys.modules[PLUGIN] = type(sys)(PLUGIN, __doc__)
    reports = (pytest_runtest_logreport, pytest_collectreport, pytest_exception_interact)
    for hook in (pytest_sessionstart, *reports, pytest_sessionfinish):
        setattr(plugin, hook.__name__, hook)
    config.default_plugins = (*getattr(config, "default_plugins", ()), PLUGIN)


def watch_unittest(runner: Any, log: EventLog) -> None:
    run = runner.TextTestRunner.run

    def run_and_count(self: Any, suite: Any) -> Any:
        log("testing")
        result = run(self, suite)
        failed = [test.id() for test, _ in (*result.failures, *result.errors)]
        log("tests", passed=max(result.testsRun - len(result.skipped) - len(failed), 0), failed=failed)
        return result

    runner.TextTestRunner.run = run_and_count


def watch_threads(threading: Any, log: EventLog) -> None:
    """Below `threading.excepthook`, which pytest replaces."""
    make = threading._make_invoke_excepthook

    def make_and_tell() -> Any:
        invoke, current = make(), sys.exc_info

        def tell(thread: Any) -> None:
            if (error := current()[1]) is not None and not isinstance(error, SystemExit):
                log("incident", what="a thread", **facts_of(error))
            invoke(thread)

        return tell

    threading._make_invoke_excepthook = make_and_tell


def watch_workers(process: Any, log: EventLog) -> None:
    bootstrap = process.BaseProcess._bootstrap

    def bootstrap_and_tell(self: Any, *arguments: Any, **options: Any) -> Any:
        run = self.run

        def run_and_tell() -> None:
            try:
                run()
            except Exception as error:
                log("incident", what="a child process", **facts_of(error))
                raise

        self.run = run_and_tell
        log("working", now=True)
        code = bootstrap(self, *arguments, **options)
        log("working", now=False)
        return code

    process.BaseProcess._bootstrap = bootstrap_and_tell


def watch_finalizers(weakref: Any, log: EventLog) -> None:
    call = weakref.finalize.__call__

    def call_and_tell(self: Any, _: Any = None) -> Any:
        try:
            return call(self)
        except Exception as error:
            if sys._getframe(1).f_code.co_name == "_exitfunc":
                log("incident", what="an atexit handler", **facts_of(error))
            raise

    weakref.finalize.__call__ = call_and_tell


WATCHED = {
    "_pytest.config": watch_pytest,
    "unittest.runner": watch_unittest,
    "threading": watch_threads,
    "multiprocessing.process": watch_workers,
    "weakref": watch_finalizers,
}
