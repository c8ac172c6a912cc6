"""Notes the exceptions that pass through the exercises' lines.

An exercise's statements tell of their own: see `exercise_code.py`. A trace function adds what they cannot see, in a
lambda or in a call that `assertRaises` makes. Python drops it at a RecursionError, and anyone may replace it.
"""

from __future__ import annotations

import _thread
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from coimport.probe.standalone.exercise_tests import Call, call_in
else:
    from exercise_tests import call_in

MOST_EXCEPTIONS = 200
EXPRESSIONS = ("<lambda>", "<genexpr>", "<listcomp>", "<setcomp>", "<dictcomp>")


class ExerciseTrace:
    """Of one exercise. An exception is noted as its type's name, the line, and its type's full name."""

    def __init__(self, module: str = "") -> None:
        self.module = module
        self.telling_file = ""  # the exercise's path, if it was compiled to tell of its exceptions
        self.called: set[Call] = set()  # the exercise's tests
        self.raised: list[tuple[str, int, str]] = []  # in order, on its own thread
        self.counts: dict[tuple[str, int, str], int] = {}  # on any thread
        self.thread = _thread.get_ident()

    def add(self, kind: Any, line: int) -> None:
        thrown = (kind.__name__, line, f"{getattr(kind, '__module__', '')}.{kind.__qualname__}")
        if _thread.get_ident() == self.thread and len(self.raised) < MOST_EXCEPTIONS:
            self.raised.append(thrown)
        self.counts[thrown] = self.counts.get(thrown, 0) + 1


class Listener:
    """What an exercise's compiled code calls."""

    def __init__(self, trace: ExerciseTrace, tracer: Tracer, log: Any) -> None:
        self.trace, self.tracer, self.log = trace, tracer, log

    def enter_test(self) -> None:
        self.trace.called.add(call_in(sys._getframe(1)))

    def note(self) -> None:
        kind, _, traceback = sys.exc_info()
        if traceback is None or traceback.tb_frame is not sys._getframe(1):  # raised again, from another frame
            return
        known = len(self.trace.counts)
        self.trace.add(kind, traceback.tb_lineno or 0)
        if not self.tracer.traces and len(self.trace.counts) > known:  # in the shutdown, with no later chance to log
            self.log("thrown-by-exit", module=self.trace.module, counts=self.trace.counts.copy())

    def expect(self) -> None:
        if self.tracer.traces and sys.gettrace() is None:
            self.tracer.resume()


class Tracer:
    """One for all exercises, since a thread may outlive the one that started it."""

    def __init__(self) -> None:
        self.traces: dict[int, ExerciseTrace] = {}  # by the id of the namespace, which this must not keep alive

    def follow(self, namespace: dict[str, Any], trace: ExerciseTrace) -> None:
        self.traces[id(namespace)] = trace
        self.resume()

    def resume(self) -> None:
        sys.settrace(self.on_call)

    def pause(self) -> None:
        """On this thread only."""
        sys.settrace(None)

    def stop(self) -> list[ExerciseTrace]:
        traces, self.traces = self.traces, {}
        if sys.gettrace() == self.on_call:
            self.pause()
        threading: Any = sys.modules.get("threading")
        if getattr(threading, "_trace_hook", None) == self.on_call:
            threading.settrace(None)
        return list(traces.values())

    def on_call(self, frame: Any, _event: str, _argument: Any) -> Any:
        if trace := self.traces.get(id(frame.f_globals)):
            if frame.f_code.co_name.startswith(("test", "runTest")):
                trace.called.add(call_in(frame))
            if frame.f_code.co_filename == trace.telling_file and frame.f_code.co_name not in EXPRESSIONS:
                return None
        if trace or expects_an_exception(frame):
            frame.f_trace_lines = False
            return self.on_event
        if not self.traces:  # a daemon thread, at exit
            self.pause()
        elif starts_a_thread(frame) and frame.f_globals.get("_trace_hook") is None:
            frame.f_globals["settrace"](self.on_call)  # only now, since the probe does not import `threading` itself
        return None

    def on_event(self, frame: Any, event: str, argument: Any) -> Any:
        while event == "exception" and frame:
            if trace := self.traces.get(id(frame.f_globals)):
                trace.add(argument[0], frame.f_lineno or 0)
                break
            frame = frame.f_back
        return self.on_event


def starts_a_thread(frame: Any) -> bool:
    return bool(frame.f_code.co_name == "start" and frame.f_globals.get("__name__") == "threading")


def expects_an_exception(frame: Any) -> bool:
    """`assertRaises` and `pytest.raises` can make the call themselves, so its exception never reaches the line."""
    function = frame.f_code.co_name
    if function not in ("handle", "raises"):
        return False
    module = str(frame.f_globals.get("__name__"))
    return module == "unittest.case" if function == "handle" else module.startswith("_pytest.")
