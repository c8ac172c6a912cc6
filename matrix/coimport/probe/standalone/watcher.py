"""Follows one Python process, and each one that it forks or starts, whatever program it runs.

Whatever it loads before the packages could hide a fault, so it imports only what it must.
"""

from __future__ import annotations

import atexit
import faulthandler
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from coimport.probe.standalone.children import keep_variables
    from coimport.probe.standalone.event_log import EventLog, facts_of
    from coimport.probe.standalone.imports import ImportWatch
    from coimport.probe.standalone.last_marker import LastMarker
    from coimport.probe.standalone.library_hooks import watch_callbacks, watch_unraisable
    from coimport.probe.standalone.path_files import PathFileWatch
    from coimport.probe.standalone.process_view import MACOS, WINDOWS, ProcessView
else:
    import translators  # noqa: F401 (for instruments, which find it as _coimport_translators)
    from children import keep_variables
    from event_log import EventLog, facts_of
    from imports import ImportWatch
    from last_marker import LastMarker
    from library_hooks import watch_callbacks, watch_unraisable
    from path_files import PathFileWatch
    from process_view import MACOS, WINDOWS, ProcessView

OWN_MODULES = (
    "watcher",
    "translators",
    "event_log",
    "imports",
    "process_view",
    "process_state",
    "float_modes",
    "members",
    "library_hooks",
    "last_marker",
    "children",
    "path_files",
    "probe",
    "exercise_code",  # only in the probe, as the next three are
    "exercise_folders",
    "exercise_tests",
    "exercise_trace",
)
PARENT = "COIMPORT_PARENT"
PYTHON_STACK_REQUEST = 29 if MACOS else 58  # SIGINFO, or a real-time signal


class Watcher:
    current: Watcher

    def __init__(self, request: dict[str, Any], is_probe: bool = False) -> None:
        Watcher.current = self
        self.request, self.is_probe = request, is_probe
        for name in OWN_MODULES:  # the program may have modules of these names
            if name in sys.modules:
                sys.modules[f"_coimport_{name}"] = sys.modules.pop(name)
        self.log = EventLog(request["logs"], is_probe)
        self.is_outermost = PARENT not in os.environ or not os.path.exists(
            os.path.join(request["logs"], os.environ[PARENT])
        )
        self.scripts: list[dict[str, Any]] = []
        self.log(
            "process",
            parent=os.environ.get(PARENT),
            python=sys.executable,
            version=sys.version_info[:2],
            path=sys.path,
        )
        os.environ[PARENT] = os.path.basename(self.log.path)
        self.view = ProcessView(request, self.log.path)
        self.offer_python_stacks()
        self.last_marker = None if WINDOWS else LastMarker(self.log, self.view.system, bool(self.view.recorder))
        if request["front"]:
            sys.path[:0] = request["front"]
        self.imports = ImportWatch(self.log, self.view)
        self.imports.start()
        self.path_files = PathFileWatch(self.log, self.imports)
        watch_unraisable(self.log)
        self.watch_forks()
        self.steer_imports()
        self.use_instruments("early_instruments")
        atexit.register(self.before_finalization)  # first in, so last out
        watch_callbacks(self.log)

    def offer_python_stacks(self) -> None:
        """The recorder asks for them at a crash, and coimport at a hang."""
        file = os.open(self.log.path + ".stacks", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        if sys.platform != "win32":
            # The request can end the very wait that it asks about. So where no recorder holds the thread, pause() does.
            must_hold = not self.view.recorder and not self.request["is_command"]
            if must_hold:
                faulthandler.unregister(PYTHON_STACK_REQUEST)  # in a fork, it is registered already
                self.view.system.signal(PYTHON_STACK_REQUEST, self.view.system.pause)
            faulthandler.register(PYTHON_STACK_REQUEST, file, chain=must_hold)
            self.view.call("use_spare_stack")
        if not self.view.recorder or (WINDOWS and self.request["is_command"]):
            faulthandler.enable(file)
        if WINDOWS and self.request["is_command"] and self.request["timeout"]:
            faulthandler.dump_traceback_later(self.request["timeout"] * 0.8, file=file)

    def watch_forks(self) -> None:
        parent: dict[str, object] = {}

        def before() -> None:
            try:
                parent.update(log=os.path.basename(self.log.path), size=os.path.getsize(self.log.path))
                parent["threads"] = len(os.listdir("/proc/self/task"))
            except OSError:
                pass

        def in_child() -> None:
            self.log.is_essential = False
            self.log.start()
            self.log("forked", pid=os.getpid(), **parent)
            self.view.continue_in(self.log.path)
            if not self.log.is_broken:
                self.offer_python_stacks()
            if self.last_marker:
                self.last_marker.place_in_fork()

        if sys.platform != "win32":
            os.register_at_fork(before=before, after_in_child=in_child)

    def steer_imports(self) -> None:
        installed, stand_ins = self.request["installed"], dict(self.request["stand_ins"])
        sites, machinery = self.request["sites"], sys.modules["_frozen_importlib_external"]

        def find_in(folders: list[str], name: str) -> Any:
            parents = name.split(".")[:-1]
            return machinery.PathFinder.find_spec(name, [os.path.join(folder, *parents) for folder in folders])

        class Finder:
            def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
                if name in stand_ins:
                    return sys.modules["_frozen_importlib"].ModuleSpec(name, self)
                if name in installed:
                    return find_in(sites, name)
                is_test = name.rpartition(".")[2].startswith(("test", "conftest"))
                if is_test and any(name.startswith(f"{package}.") for package in installed):
                    # Tests may lie inside the package's sources, and be left out of the wheel.
                    return find_in([folder for folder in sys.path if folder not in sites], name)
                return None

            def create_module(self, spec: Any) -> None:
                return None

            def exec_module(self, module: Any) -> None:
                del sys.modules[module.__name__]  # the other build must not look loaded
                __import__(stand_ins[module.__name__])
                sys.modules[module.__name__] = sys.modules[stand_ins[module.__name__]]

        if installed or stand_ins:
            sys.meta_path.insert(0, Finder())

    def apply_experiment(self) -> None:
        if self.request["experiment"]:
            # Not under the name coimport_fix: the program may import an earlier remedy of that name.
            module = sys.modules["coimport_experiment"] = type(sys)("coimport_experiment")
            exec(compile(self.request["experiment"], "<frozen coimport_fix>", "exec", dont_inherit=True), vars(module))

    def use_instruments(self, which: str = "instruments") -> None:
        for code in self.request[which]:
            exec(compile(code, "<frozen coimport_instrument>", "exec", dont_inherit=True), {"watcher": self})

    def follow_start_up(self, hook: str) -> None:
        """For a watcher that was made before the packages' .pth files ran. These two variables lead a child to one."""
        keep_variables({"COIMPORT_HOOK": hook, PARENT: os.environ[PARENT]})
        self.log("starting", pid=None if self.is_probe else os.getpid())
        self.path_files.start()

    def follow_program(self) -> None:
        """For any process but the probe's own."""
        import threading

        self.path_files.stop()
        threads: Any = threading
        join_threads = threads._shutdown

        def on_end_of_script() -> None:
            if (error := getattr(sys, "last_value", None)) is not None:
                self.log("uncaught", **facts_of(error))
            self.imports.notice_libraries()
            self.use_instruments()
            self.log("note", key="script", value=sys.argv[0] if sys.argv else "")
            self.log("completed")
            join_threads()
            self.log("atexit")

        threads._shutdown = on_end_of_script
        self.log("started", pid=os.getpid(), is_program=True)
        self.apply_experiment()
        self.import_first()

    def import_first(self) -> None:
        """A scenario's own children get its imports if they are workers, which run the script again."""
        words = " ".join(getattr(sys, "orig_argv", getattr(sys, "argv", ())))
        if "from multiprocessing.resource_tracker import main" in words:  # it runs none of the program's code
            return
        is_worker = "multiprocessing" in words
        try:
            for module in self.request["order"] if self.request["is_command"] or is_worker else ():
                package = __import__(module)
                if not self.request["is_command"]:
                    setattr(sys.modules["builtins"], package.__name__, package)
            if self.request["is_command"] and self.is_outermost:
                self.do_work_first()
        except BaseException as error:  # Python would only print it, and run the program without the module
            facts = facts_of(error)
            self.log("uncaught", **facts)
            sys.stderr.write(str(facts["stack"]))
            self.view.terminate(1)

    def do_work_first(self) -> None:
        """Run the exercises of what was imported ahead of a command, and keep their variables."""
        tops = {module.partition(".")[0] for module in self.request["order"]}
        for _, source, path in self.request["exercises"]:
            namespace = {top: sys.modules[top] for top in tops}
            script = {**namespace, "__name__": "__main__", "__file__": path, "coimport_note": lambda key, value: None}
            self.scripts.append(script)
            try:
                exec(compile(source, path, "exec", dont_inherit=True), script)
            except SystemExit as ending:
                if ending.code not in (0, None):
                    raise

    def before_finalization(self) -> None:
        self.imports.notice_libraries()
        watch_unraisable(self.log)  # for the handlers that a .pth file registered, which are still to run
        self.log("finalizing")
        if self.view.mark_end_of_finalization():
            self.log("marked")
