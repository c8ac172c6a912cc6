"""Tells pybind11's default internals id from one that somebody chose."""

import re

from coimport_buildcfg.tags import MARK

_COMPILER = r"(_(gcc_cygwin|gcc|clang|icc|msvc|mingw|pgi|system|unknown))?"
_LIBRARY_AND_ABI = r"(_(libstdcpp|libcpp|md_mscver|mt_mscver|none_mscver|mscver|cxxabi)\w*)?"
_DEFAULT_ID = re.compile(rf"__pybind11_internals_v\d+{_COMPILER}{_LIBRARY_AND_ABI}(_debug)?(_without_thread)?__")


def is_default_id(pybind11_id: str) -> bool:
    """Say whether a module has this id when its build does not set PYBIND11_COMPILER_TYPE."""
    # A tag begins with its package's name, which can be any of the words above.
    if MARK.search(pybind11_id):
        return False
    return bool(_DEFAULT_ID.fullmatch(pybind11_id))
