"""An experiment that makes a wheel's modules share their state as a plain build would, with no second build.

pybind11 and nanobind look their state up by a key. So before each import, the state is put under every key that
differs only in its tag.
"""

from __future__ import annotations

import builtins
import ctypes
import re
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

COMPILERS = ("system", "gcc", "clang", "msvc", "mingw")


def share_state(tags: list[str]) -> None:
    holders = [vars(builtins), interpreter_state()]

    def before_import(event: str, _: object) -> None:
        if event != "import":
            return
        for holder in holders:
            for key in list(holder):
                for other in other_keys(str(key), tags):
                    holder.setdefault(other, holder[key])

    sys.addaudithook(before_import)


def other_keys(key: str, tags: list[str]) -> list[str]:
    if key.startswith("__pybind11_internals_"):
        words = [*tags, *COMPILERS]
        found = re.fullmatch(rf"(__pybind11_internals_v\d+_)(?:{'|'.join(words)})(_.*)", key)
    elif key.startswith("__nb_internals_"):
        words = [*tags, ""]
        found = re.fullmatch(rf"(.*?_)(?:{'|'.join(words)})(__)", key)
    else:
        return []
    return [found[1] + word + found[2] for word in words] if found else []


def interpreter_state() -> Any:
    current = "PyInterpreterState_Get" if sys.version_info >= (3, 9) else "PyInterpreterState_Main"
    interpreter = ctypes.PYFUNCTYPE(ctypes.c_void_p)((current, ctypes.pythonapi))()
    get_dict = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(("PyInterpreterState_GetDict", ctypes.pythonapi))
    return ctypes.cast(get_dict(interpreter), ctypes.py_object).value
