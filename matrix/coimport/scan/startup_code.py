"""Two things that a package's Python code tells about its native side. The code is read, never run."""

import re

from coimport.model.binaries import Binary

MAX_CODE_BYTES = 1 << 20
_MAX_STUB_BYTES = 4096
_DOCSTRING = re.compile(r'""".*?"""|\'\'\'.*?\'\'\'', re.DOTALL)
_STUB_LINE = re.compile(r"#|$|try:|except\b|pass$|.*(?:pkgutil|pkg_resources|extend_path|declare_namespace)")


def is_stub(code: str) -> bool:
    """Whether an `__init__.py` does nothing but make its folder a package or a namespace."""
    if len(code) > _MAX_STUB_BYTES:
        return False
    return all(_STUB_LINE.match(line.strip()) for line in _DOCSTRING.sub("", code).splitlines())


def loads_globally(code: str, binary: Binary) -> bool:
    """Whether `code`, which mentions RTLD_GLOBAL, seems to apply it to `binary`."""
    if binary.module and "setdlopenflags" in code:
        return True
    return "CDLL" in code and ("*.so" in code or f"{binary.name.partition('.')[0]}." in code)
