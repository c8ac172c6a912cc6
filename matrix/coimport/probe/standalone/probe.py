"""Runs one scenario inside the interpreter under test: `python probe.py REQUEST`.

Whatever it loads before the packages could hide a fault, so it imports only what it must. Each event is a Python
literal on a line of the log, which the recorder appends to as well.
"""

from __future__ import annotations

import _imp
import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from coimport.probe.standalone import process_view
else:
    import process_view

ENDING_MESSAGE = "the uncaught exception that this scenario ends with"


class Log:
    def __init__(self, path: str) -> None:
        self._path, self._pid = path, os.getpid()

    def __call__(self, kind: str, **fields: object) -> None:
        if os.getpid() != self._pid:  # a fork must not finish the scenario in its parent's name
            return
        # Opened for each event, because a package may close every descriptor.
        with open(self._path, "ab", buffering=0) as file:
            file.write(ascii({"kind": kind, **fields}).encode() + b"\n")


class Probe:
    def __init__(self, request: dict[str, Any]) -> None:
        self.request = request
        self.log = Log(request["log"])
        self.view = process_view.ProcessView(request)
        self.known = set(self.view.libraries())
        self.state = process_view.shared_state()
        self.unreported: list[str] = []
        self.imported: list[str] = []
        self.namespaces: list[dict[str, Any]] = []

    def run(self) -> None:
        atexit.register(self.before_finalization)  # first in, so last out
        self.watch_extensions()
        self.log("present", libraries=list(self.known))
        for library in self.request["preload"]:
            self.step("preload", library, self.preload)
        self.log("started", pid=os.getpid())
        for module in self.request["order"]:
            self.step("import", module, self.import_module)
            if self.request["separated"]:
                self.view.hide_binding_state()
        self.view.call("imported")
        if self.request["traced"]:
            self.log("translators", libraries=self.view.translators())
        for exercise in self.request["exercises"]:
            self.step("exercise", exercise[0], self.exercise, *exercise[1:])
        if self.request["unload"]:
            self.step("unload", self.request["unload"], self.unload)
        if self.request["ending"] == "released":
            self.step("exercise", "", self.release)
        atexit.register(self.log, "atexit")

    def step(self, phase: str, name: str, action: Any, *arguments: str) -> None:
        self.log("begin", phase=phase, module=name)
        raised: list[str] = []
        try:
            action(name, raised, *arguments)
        except BaseException as error:
            if phase != "import" or name not in self.request["optional"]:
                self.finish_step(raised)
                self.fail(error)
            self.log("skipped", module=name, error=describe(error))
        self.finish_step(raised)

    def finish_step(self, raised: list[str]) -> None:
        self.notice_changes()
        self.log("step", loaded=self.unreported, ids=self.view.binding_ids(), raised=raised)
        self.unreported = []

    def notice_changes(self) -> None:
        fresh = [library for library in self.view.libraries() if library not in self.known]
        if fresh:
            self.known.update(fresh)
            self.unreported += fresh
            self.view.watch_new_libraries()
        state = process_view.shared_state()
        for name in state:
            if state[name] != self.state[name]:
                self.log("changed", state=name, libraries=fresh)
        self.state = state

    def fail(self, error: BaseException) -> None:
        kind = "exited" if isinstance(error, SystemExit) else "raised"
        self.log(kind, error=describe(error), path=str(getattr(error, "path", None) or ""))
        try:
            import traceback

            lines = traceback.format_exception(type(error), error, error.__traceback__)
            sys.stderr.writelines(line for line in lines if __file__ not in line)
            sys.stdout.flush()
            sys.stderr.flush()
        finally:
            self.view.terminate(1)

    def watch_extensions(self) -> None:
        """Notes which native module is loading, and what the process looks like after each."""

        # Some modules run code in their caller's globals as they load, and delete names there.
        call_from_importlib = sys.modules["_frozen_importlib"]._call_with_frames_removed

        def watched(load: Any) -> Any:
            def load_and_note(subject: Any, *rest: Any) -> Any:
                self.notice_changes()
                self.log("loading", path=getattr(subject, "origin", None) or getattr(subject, "__file__", ""))
                try:
                    loaded = call_from_importlib(load, subject, *rest)
                except BaseException as error:
                    self.log("load-failed", error=describe(error))
                    raise
                self.log("loaded")
                self.notice_changes()
                return loaded

            return load_and_note

        _imp.create_dynamic = watched(_imp.create_dynamic)
        _imp.exec_dynamic = watched(_imp.exec_dynamic)

    def preload(self, library: str, raised: list[str]) -> None:
        self.view.open_library(library, shared=True)

    def import_module(self, module: str, raised: list[str]) -> None:
        __import__(module)
        self.imported.append(module)

    def exercise(self, module: str, raised: list[str], source: str, path: str) -> None:
        namespace = new_script(module)
        self.namespaces.append(namespace)
        tops = {name.partition(".")[0] for name in self.imported}
        namespace.update({top: sys.modules[top] for top in tops if top in sys.modules}, __file__=path)
        namespace["coimport_note"] = lambda key, value: self.log("note", key=str(key), value=str(value))
        code = compile(source, path, "exec", dont_inherit=True)

        def trace(frame: Any, event: str, argument: Any) -> Any:
            if frame.f_globals is not namespace:
                return None
            frame.f_trace_lines = False
            if event == "exception" and len(raised) < 200:
                raised.append(f"{argument[0].__name__} at line {frame.f_lineno}")
            return trace

        sys.settrace(trace)
        try:
            exec(code, namespace)
        finally:
            sys.settrace(None)
        if self.request["ending"] == "daemon-thread":
            repeat_in_daemon_thread(code, dict(namespace))

    def unload(self, library: str, raised: list[str]) -> None:
        handle = self.view.open_library(library, shared=False)
        self.notice_changes()
        self.view.close_library(handle)
        name = os.path.basename(library).lower()
        if any(os.path.basename(path).lower() == name for path in self.view.libraries()):
            self.log("still-mapped")

    def end(self, ending: str) -> None:
        self.log("completed")
        if ending == "abrupt":
            self.view.terminate(0)
        if ending == "sys-exit":
            sys.exit(0)
        if ending == "uncaught":
            raise RuntimeError(ENDING_MESSAGE)

    def release(self, _: str, raised: list[str]) -> None:
        import gc

        for namespace in reversed(self.namespaces):
            for name in reversed([name for name in namespace if not name.startswith("__")]):
                if not isinstance(namespace[name], type(sys)):
                    del namespace[name]
        gc.collect()

    def before_finalization(self) -> None:
        self.notice_changes()
        self.log("finalizing", loaded=self.unreported)
        self.namespaces.clear()
        self.view.mark_end_of_finalization()


def new_script(name: str) -> dict[str, Any]:
    """The namespace of a new `__main__`. It stays in sys.modules, to be cleared at shutdown as a script's is."""
    script = sys.modules["__main__"] = sys.modules[f"_coimport_script {name}"] = type(sys)("__main__")
    vars(script)["__builtins__"] = sys.modules["builtins"]
    return vars(script)


def repeat_in_daemon_thread(code: Any, namespace: dict[str, Any]) -> None:
    import threading
    import time

    def repeat() -> None:
        namespace["coimport_note"] = lambda key, value: None
        while True:
            exec(code, namespace)

    threading.Thread(target=repeat, daemon=True).start()
    time.sleep(0.2)


def describe(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}"[:1000]
    except BaseException:
        return type(error).__name__


def main() -> None:
    with open(sys.argv.pop(), encoding="ascii") as file:
        request = eval(file.read(), {})  # written by coimport; json and ast would load more into the process
    del sys.path[0], sys.modules["process_view"]
    # Packages run code in `__main__`, and delete names there.
    sys.modules["_coimport_probe"] = sys.modules["__main__"]
    new_script("")
    for name in request["private_variables"]:
        os.environ.pop(name, None)
    probe = Probe(request)
    if request["folder"]:
        os.chdir(request["folder"])
    try:
        probe.run()
    except Exception as error:  # the packages' errors are caught at each step, so this is no verdict on them
        probe.log("broken", error=describe(error))
        raise
    probe.end(request["ending"])


if __name__ == "__main__":
    main()
