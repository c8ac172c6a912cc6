"""Tells the log what test runners ran, and of the errors that Python only prints.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import _thread
import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from coimport.probe.standalone.children import watch_subprocess
    from coimport.probe.standalone.event_log import EventLog, facts_of
else:
    from children import watch_subprocess
    from event_log import facts_of

PLUGIN = "_coimport_pytest"
FAILED_TESTS: list[str] = []  # in this process


def watch_pytest(config: Any, log: EventLog) -> None:
    counts: dict[str, Any] = {"passed": 0, "failed": []}

    def pytest_runtest_logreport(report: Any) -> None:
        if report.passed and report.when == "call":
            counts["passed"] += 1
        pytest_collectreport(report)

    def pytest_collectreport(report: Any) -> None:
        if report.failed:
            counts["failed"].append(report.nodeid)

    def pytest_exception_interact(call: Any) -> None:
        error = call.excinfo.value
        if type(error).__name__ == "CollectError" and error.__cause__:
            error = error.__cause__
        log("test-failed", **facts_of(error))

    def pytest_sessionstart() -> None:
        log("testing")

    def pytest_sessionfinish() -> None:
        log("tests", **counts)
        FAILED_TESTS.extend(counts["failed"])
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
        failed += [test.id() for test in result.unexpectedSuccesses]
        log("tests", passed=max(result.testsRun - len(result.skipped) - len(failed), 0), failed=failed)
        FAILED_TESTS.extend(failed)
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
    if hasattr(threading, "_register_atexit"):
        CallbackTaker(threading, "_register_atexit", "an atexit handler", log)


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


class Callback:
    """Stands for a handler or a thread's function, and tells of the exception that ends it."""

    def __init__(self, function: Any, what: str, log: EventLog) -> None:
        self.function, self.what, self.log = function, what, log

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        try:
            return self.function(*arguments, **options)
        except BaseException as error:
            if not isinstance(error, SystemExit):
                self.log("incident", what=self.what, **facts_of(error))
            raise

    def __eq__(self, other: object) -> Any:  # for atexit.unregister
        return self.function is other or self.function == other

    def __repr__(self) -> str:
        return repr(self.function)


class CallbackTaker:
    """Takes the place of a built-in function whose first argument is called later. It never becomes a method."""

    def __init__(self, module: Any, name: str, what: str, log: EventLog) -> None:
        self.real, self.what, self.log = getattr(module, name), what, log
        self.__module__, self.__name__, self.__qualname__ = module.__name__, name, name
        setattr(module, name, self)

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        if not arguments or not callable(arguments[0]) or getattr(arguments[0], "__name__", "") == "_bootstrap":
            return self.real(*arguments, **options)  # a mistake, or one of `threading`, which has its own watch
        callback = Callback(arguments[0], self.what, self.log)
        result = self.real(callback, *arguments[1:], **options)
        return arguments[0] if result is callback else result

    def __reduce__(self) -> str:
        return self.__name__


class ForkHandlerTaker(CallbackTaker):
    """Its handlers are given by keyword."""

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        for moment, handler in options.items():
            if callable(handler):
                options[moment] = Callback(handler, self.what, self.log)
        return self.real(*arguments, **options)


def watch_callbacks(log: EventLog) -> None:
    """Below `sys.unraisablehook`, which any package may replace."""
    CallbackTaker(atexit, "register", "an atexit handler", log)
    CallbackTaker(_thread, "start_new_thread", "a thread", log)
    if hasattr(os, "register_at_fork"):
        ForkHandlerTaker(os, "register_at_fork", "a fork handler", log)


def watch_unraisable(log: EventLog) -> None:
    """For the handlers and threads that did not come through a `CallbackTaker`."""
    unraisable = getattr(sys, "unraisablehook", None) or sys.__unraisablehook__

    def on_unraisable(arguments: Any) -> None:
        outermost = arguments.exc_traceback
        is_told = outermost and outermost.tb_frame.f_code is told_by
        for word, what in (("atexit", "an atexit handler"), ("in thread", "a thread")):
            if word in (arguments.err_msg or "") and isinstance(arguments.exc_value, Exception) and not is_told:
                log("incident", what=what, **facts_of(arguments.exc_value))
        unraisable(arguments)

    told_by = Callback.__call__.__code__
    if getattr(unraisable, "__code__", None) is not on_unraisable.__code__:
        sys.unraisablehook = on_unraisable


WATCHED = {
    "_pytest.config": watch_pytest,
    "unittest.runner": watch_unittest,
    "threading": watch_threads,
    "multiprocessing.process": watch_workers,
    "subprocess": watch_subprocess,
    "weakref": watch_finalizers,
}
