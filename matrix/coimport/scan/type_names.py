"""The C++ classes whose run-time type information a binary holds."""

import re

_ITANIUM = re.compile(rb"(?<![0-9A-Za-z_])(?:_ZTS)?(N?[1-9]\d{0,2}[A-Za-z_][0-9A-Za-z_]{0,2000})\0")
_MSVC = re.compile(rb"\.\?A(?:[VU]|W4)[!-~]{1,4000}?@@(?=\0)")
_LENGTH = re.compile(r"[1-9]\d{0,2}")


def type_names(data: bytes) -> set[str]:
    """Mangled names, such as `N3pkg6WidgetE`, `6Widget` and `.?AVWidget@pkg@@`. Itanium's `std` names are left out."""
    itanium = {name.decode() for name in _ITANIUM.findall(data)}
    return {name for name in itanium if _is_class(name)} | {name.decode() for name in _MSVC.findall(data)}


def _is_class(name: str) -> bool:
    """Say whether length-prefixed words fill the name exactly, or lead up to template arguments or an ABI tag."""
    is_nested = name.startswith("N")
    rest = name.removeprefix("N")
    words = 0
    while (length := _LENGTH.match(rest)) and (is_nested or not words):
        end = length.end() + int(length[0])
        if end > len(rest):
            return False
        rest, words = rest[end:], words + 1
    if rest.startswith(("I", "B")):
        return rest.endswith("E")
    if is_nested:
        return rest == "E" and words > 1
    return not rest
