"""Where a workflow can install coimport from. Never the bare name, which is not ours on PyPI."""

import json
import re
from importlib import metadata
from urllib.parse import urlsplit

from coimport.errors import UsageError

_EXTRAS = "[nox,cibuildwheel]"
_ARCHIVES = (".whl", ".tar.gz", ".zip")


def requirement_for(source: str) -> str:
    """`source` is a git URL, an archive's URL, or a path in the project's repository."""
    source = re.sub(r"^coimport(\[[\w,-]*\])?\s*@\s*", "", source.strip())
    hint = (
        "Give a URL such as git+https://HOST/OWNER/coimport@TAG, or a path in the repository such as ./vendor/coimport."
    )
    if not source.isprintable() or "${{" in source:
        raise UsageError(f"--source {source!r} holds characters that do not belong in a URL", hint)
    if scp_style := re.fullmatch(r"git@([\w.-]+):(.+)", source):
        source = f"git+ssh://git@{scp_style[1]}/{scp_style[2]}"
    if "://" not in source:
        if source.startswith("-") or not (re.search(r"[/\\]", source) or source.endswith(_ARCHIVES)):
            raise UsageError(f"--source {source!r} is no URL or path, and coimport is not ours on PyPI", hint)
        return source + _EXTRAS
    try:
        url = without_credentials(source)
    except ValueError as error:
        raise UsageError("--source is not a valid URL", hint) from error
    is_complete = "+" in urlsplit(url).scheme or urlsplit(url).path.endswith(_ARCHIVES)
    return f"coimport{_EXTRAS} @ {'' if is_complete else 'git+'}{url.replace(' ', '%20')}"


def without_credentials(url: str) -> str:
    """Drops the user, the password and the query, any of which may be a token. SSH's `git@` is no secret."""
    parts = urlsplit(url)
    user, _, host = parts.netloc.rpartition("@")
    kept = "git@" if user == "git" and "ssh" in parts.scheme else ""
    return f"{parts.scheme}://{kept}{host}{parts.path}" + (f"#{parts.fragment}" if parts.fragment else "")


def installed_from() -> str | None:
    try:
        return source_in(metadata.distribution("coimport").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None


def source_in(direct_url: str) -> str | None:
    """From an installer's record (PEP 610). None for a local folder or file, which no runner would have."""
    try:
        record = json.loads(direct_url)
        url, folder = record["url"], record.get("subdirectory")
        if "vcs_info" in record:
            url = f"{record['vcs_info']['vcs']}+{without_credentials(url)}@{record['vcs_info']['commit_id']}"
    except (ValueError, KeyError, TypeError):
        return None
    return None if url.startswith("file:") else str(url + (f"#subdirectory={folder}" if folder else ""))
