"""Keeps the passwords and tokens in URLs out of what is shown and saved."""

import re
from collections.abc import Callable

_MASK = "****"
# The second form is a password with an unescaped slash, which would otherwise read as a port and a path.
_LOGIN = re.compile(r"(https?://)(?:[^/\s\"\\]+|[^/\s\"\\:@]+:(?!\d+/)[^\s\"\\@]+)@", re.IGNORECASE)
_IN_QUERY = re.compile(r"([?&][\w-]{0,30}(?:token|signature|sig|password|secret|key|credential)=)[^&#\s'\"`\\]+", re.I)


def without_secrets(text: str) -> str:
    if "://" not in text:
        return text
    return _IN_QUERY.sub(rf"\1{_MASK}", _LOGIN.sub(rf"\1{_MASK}@", text))


def map_strings(value: object, change: Callable[[str], str]) -> object:
    """A JSON value with each of its strings changed, keys apart."""
    if isinstance(value, dict):
        return {key: map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
