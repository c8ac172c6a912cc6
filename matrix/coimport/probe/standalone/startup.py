"""Copied as sitecustomize.py into a folder on PYTHONPATH, so that every Python that a command starts is watched."""

import os
import sys


def start_watching() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != here]
    own = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")  # the environment's own
    except ImportError:
        pass
    finally:
        sys.modules.setdefault("sitecustomize", own)
    if sys.version_info < (3, 8) or sys.implementation.name != "cpython":
        return
    with open(os.path.join(here, "request"), encoding="ascii") as file:
        request = eval(file.read(), {})  # written by coimport; json and ast would load more into the process
    # The program's folders must not shadow the watcher's modules, and no bytecode is left beside them.
    writes, sys.dont_write_bytecode = sys.dont_write_bytecode, sys.dont_write_bytecode or not sys.pycache_prefix
    sys.path.insert(0, request["standalone"])
    try:
        watcher = __import__("watcher")
    finally:
        del sys.path[0]
        sys.dont_write_bytecode = writes
    watcher.Watcher(request).follow_program()


if __name__ == "sitecustomize":
    start_watching()
