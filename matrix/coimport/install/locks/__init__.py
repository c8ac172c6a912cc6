"""Lock files, read as what their own tool installs by default. They are known by their content, not their name."""

import re
from pathlib import Path

from coimport.errors import UsageError
from coimport.install.requirements import Requirements

_TOML_OF_A_LOCK = re.compile(r"""^\s*(\[\[packages?\]\]|lock-version\s*=)""", re.MULTILINE)


def read_lock(path: Path, text: str) -> Requirements | None:
    """Read uv.lock, pylock.toml or poetry.lock. None if `text` is none of them."""
    if not _TOML_OF_A_LOCK.search(text) and path.suffix != ".toml" and path.name not in ("uv.lock", "poetry.lock"):
        return None
    import tomllib

    from coimport.install.locks.poetry import read_poetry_lock
    from coimport.install.locks.pylock import read_pylock
    from coimport.install.locks.uv import read_uv_lock

    try:
        document = tomllib.loads(text)
        if "lock-version" in document:
            return read_pylock(document, path.absolute().parent)
        if "python-versions" in document.get("metadata", {}):
            return read_poetry_lock(document, path)
        if "version" in document and "package" in document:
            return read_uv_lock(text, document, path)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        what = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        hint = "Resolve any merge conflict in it, or have its tool write it again."
        raise UsageError(f"{path} is not a valid lock file: {what}", hint) from error
    hint = "Give -r a requirements file, uv.lock, pylock.toml or poetry.lock."
    raise UsageError(f"{path} is not a lock file that coimport can read", hint)
