"""Where uv looks for packages, worked out from the same options, variables and config files that it reads."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from coimport.errors import UsageError
from coimport.install.pip_settings import is_on
from coimport.install.uv import pip_forbids_index, uv_environment
from coimport.install.uv_config import pip_tables

USUAL_INDEX = ""  # stands for the one that uv and pip ask by default
_SECONDS = 30.0


@dataclass(frozen=True)
class Source:
    url: str = field(repr=False)  # it may hold a password
    is_flat: bool = False  # one page or folder for all packages, as --find-links takes


@dataclass(frozen=True)
class IndexSettings:
    indexes: tuple[Source, ...]  # in the order in which they are asked
    find_links: tuple[Source, ...]
    stops_at_first_index: bool  # that knows the name, so that a public package cannot stand in for a private one
    is_offline: bool
    insecure_hosts: tuple[str, ...]
    client_certificate: str | None
    proxy: str | None = field(repr=False)  # from a config file; the HTTP client reads the usual variables itself
    certificates: str | None
    timeout: float


def read_index_settings(options: Sequence[str] = ()) -> IndexSettings:
    """Merge the options of a requirements file, the variables and the config files. The earlier of those wins."""
    environ = uv_environment()
    try:
        return _merged([_table_of_options(options), _table_of_variables(environ), *pip_tables(Path.cwd())], environ)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        message = "uv's settings for indexes are malformed"
        raise UsageError(message, "Fix uv.toml or [tool.uv]. `uv pip list` says what is wrong.") from error


def _merged(tables: Sequence[Mapping[str, Any]], environ: Mapping[str, str]) -> IndexSettings:
    has_no_index = pip_forbids_index() or _first(tables, "no-index")
    return IndexSettings(
        indexes=() if has_no_index else _indexes(tables, environ),
        find_links=tuple(Source(_as_url(place), is_flat=True) for place in _joined(tables, "find-links")),
        stops_at_first_index=_first(tables, "index-strategy") in (None, "first-index"),
        is_offline=bool(_first(tables, "offline")),
        insecure_hosts=tuple(host.rpartition("://")[2] for host in _joined(tables, "allow-insecure-host")),
        client_certificate=environ.get("SSL_CLIENT_CERT"),
        proxy=_first(tables, "https-proxy") or _first(tables, "http-proxy"),
        certificates=environ.get("SSL_CERT_FILE"),
        timeout=float(environ["UV_HTTP_TIMEOUT"]) if environ.get("UV_HTTP_TIMEOUT", "").isdigit() else _SECONDS,
    )


def _table_of_options(options: Sequence[str]) -> dict[str, Any]:
    table: dict[str, Any] = {"extra-index-url": [], "find-links": []}
    for option in options:
        name, _, value = option.removeprefix("--").partition(" ")
        if name in ("extra-index-url", "find-links"):
            table[name].append(value)
        else:
            table[name] = value or True
    return table


def _table_of_variables(environ: Mapping[str, str]) -> dict[str, Any]:
    indexes = [_named_index(text) for text in environ.get("UV_INDEX", "").split()]
    if default := environ.get("UV_DEFAULT_INDEX"):
        indexes.append({**_named_index(default), "default": True})
    return {
        "index": indexes,
        "index-url": environ.get("UV_INDEX_URL"),
        "extra-index-url": environ.get("UV_EXTRA_INDEX_URL", "").split(),
        "find-links": [place for place in environ.get("UV_FIND_LINKS", "").split(",") if place],
        "index-strategy": environ.get("UV_INDEX_STRATEGY"),
        "allow-insecure-host": environ.get("UV_INSECURE_HOST", "").split(),
        "https-proxy": None if "HTTPS_PROXY" in os.environ else environ.get("HTTPS_PROXY"),  # from pip's config
        "offline": is_on(environ.get("UV_OFFLINE")),
    }


def _named_index(text: str) -> dict[str, Any]:
    """Read URL, or NAME=URL."""
    if named := re.fullmatch(r"([\w.-]+)=(.+)", text):
        return {"name": named[1], "url": named[2]}
    return {"url": text}


def _indexes(tables: Sequence[Mapping[str, Any]], environ: Mapping[str, str]) -> tuple[Source, ...]:
    extras: list[Source] = []
    defaults: list[Source] = []
    for table in tables:
        for index in table.get("index", []):
            if index.get("explicit"):  # it serves only the packages that a project ties to it
                continue
            source = Source(_with_login(index, environ), is_flat=index.get("format") == "flat")
            if index.get("default"):
                defaults.append(source)
            else:
                extras.append(source)
        extras += [Source(_as_url(url)) for url in table.get("extra-index-url", [])]
        if url := table.get("index-url"):
            defaults.append(Source(_as_url(url)))
    return (*extras, defaults[0] if defaults else Source(USUAL_INDEX))


def _with_login(index: Mapping[str, Any], environ: Mapping[str, str]) -> str:
    """Put the login from UV_INDEX_<NAME>_USERNAME and _PASSWORD into the index's URL."""
    url = _as_url(index["url"])
    prefix = "UV_INDEX_" + re.sub(r"\W", "_", index.get("name", "")).upper()
    user, password = environ.get(f"{prefix}_USERNAME", ""), environ.get(f"{prefix}_PASSWORD", "")
    if not user and not password:
        return url
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2]
    return parts._replace(netloc=f"{quote(user, safe='')}:{quote(password, safe='')}@{host}").geturl()


def _as_url(place: str) -> str:
    return place if "://" in place else Path(place).absolute().as_uri()


def _first(tables: Sequence[Mapping[str, Any]], key: str) -> Any:
    for table in tables:
        if table.get(key):
            return table[key]
    return None


def _joined(tables: Sequence[Mapping[str, Any]], key: str) -> list[str]:
    values = []
    for table in tables:
        values += table.get(key, [])
    return values
