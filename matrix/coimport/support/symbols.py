"""C++ symbols as their authors wrote them."""

import functools
import re

_MANGLED = re.compile(r"(?<![\w?@$])(?:__?Z[A-Z0-9a-z][\w$]+|\?[\w?$][\w?$@<>-]*@@[\w?$@<>-]+)")


@functools.cache
def demangle(name: str) -> str:
    """Itanium or MSVC. Any other name is returned as it is."""
    if not name.startswith(("_Z", "__Z", "?")):
        return name
    import demangle as demangler

    return demangler.demangle(name)


def demangle_within(text: str) -> str:
    return _MANGLED.sub(lambda found: demangle(found[0]), text)
