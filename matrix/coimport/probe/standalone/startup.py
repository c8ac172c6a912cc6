"""Starts the watch, in one of three ways. Only the first that a process meets makes a watcher.

- From the first .pth file of an environment that coimport made, and so before any package's start-up code.
- As the probe's script: `python startup.py HOOK`.
- As sitecustomize.py in the folder HOOK on PYTHONPATH, so that every Python that a command starts is watched.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def load(name: str, hook: str) -> "tuple[Any, dict[str, Any]]":
    """Return one of coimport's modules, and the request."""
    with open(os.path.join(hook, "request"), encoding="ascii") as file:
        request = eval(file.read(), {})  # written by coimport; json and ast would load more into the process
    # The program's folders must not shadow the watcher's modules, and no bytecode is left beside them.
    writes, sys.dont_write_bytecode = sys.dont_write_bytecode, sys.dont_write_bytecode or not sys.pycache_prefix
    sys.path.insert(0, request["standalone"])
    try:
        return __import__(name), request
    finally:
        del sys.path[0]
        sys.dont_write_bytecode = writes


def before_packages(hook: str) -> None:
    if "_coimport_watcher" in sys.modules:  # Python reads a virtual environment's .pth files twice
        return
    if "COIMPORT_PROBE" in os.environ:
        module, request = load("probe", hook)
        watcher = module.prepare(request).watcher
    else:
        module, request = load("watcher", hook)
        watcher = module.Watcher(request)
        sys.path.insert(0, hook)  # so that a Python with -I, -E or its own PYTHONPATH finds sitecustomize too
    watcher.follow_start_up(hook)


def run_probe(hook: str) -> None:
    del sys.path[0]
    sys.modules["_coimport_startup"] = sys.modules["__main__"]  # the probe puts a new one in its place
    if "_coimport_probe" not in sys.modules:
        module, request = load("probe", hook)
        module.prepare(request)
    sys.modules["_coimport_probe"].main()


def follow_program(hook: str) -> None:
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != hook]
    own = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")  # the environment's own
    except ImportError:
        pass
    finally:
        sys.modules.setdefault("sitecustomize", own)
    if sys.version_info < (3, 8) or sys.implementation.name != "cpython":
        return
    if "_coimport_watcher" not in sys.modules:
        module, request = load("watcher", hook)
        module.Watcher(request)
    sys.modules["_coimport_watcher"].Watcher.current.follow_program()


if __name__ == "__main__":
    run_probe(sys.argv.pop())
else:
    try:
        if __name__ == "sitecustomize":
            follow_program(os.path.dirname(os.path.abspath(__file__)))
        elif __name__ == "coimport_pth":
            before_packages(os.path.dirname(__file__))
    except FileNotFoundError:  # a background job, starting just as coimport clears up
        pass
