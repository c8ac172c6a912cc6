"""pip's index, proxy and certificate settings, which uv does not read, as uv's environment variables."""

import configparser
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from coimport.errors import UsageError
from coimport.support.files import local_path, read_text
from coimport.support.secrets import without_secrets

_TRUE = ("1", "true", "yes", "on")


def read_pip_settings(environ: Mapping[str, str]) -> dict[str, str]:
    parser = configparser.RawConfigParser(strict=False)
    for path in _config_files(environ):
        if os.path.isfile(path) and os.access(path, os.R_OK):
            try:
                parser.read_string(read_text(path), str(path))
            except configparser.Error as error:
                raise UsageError(without_secrets(f"cannot read pip's config: {error}"), f"Fix {path}.") from None
    settings = [item for section in ("global", "install") if section in parser for item in parser.items(section)]
    settings += [(name[4:].lower(), value) for name, value in environ.items() if name.startswith("PIP_")]
    return {name.replace("_", "-").removeprefix("--"): value.strip() for name, value in settings if value.strip()}


def as_uv_variables(settings: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, str]:
    """Where the user has told uv the same thing directly, that wins."""
    extra_indexes = _existing(settings.get("extra-index-url", ""))
    translated = {
        "UV_INDEX_URL": settings.get("index-url") if "UV_DEFAULT_INDEX" not in environ else None,
        "UV_EXTRA_INDEX_URL": " ".join(extra_indexes),
        # pip takes the best version on any index; uv would stop at the first index that knows the name.
        "UV_INDEX_STRATEGY": "unsafe-best-match" if extra_indexes else None,
        "UV_FIND_LINKS": ",".join(_existing(settings.get("find-links", ""))),
        "UV_INSECURE_HOST": " ".join(settings.get("trusted-host", "").split()),
        "UV_HTTP_TIMEOUT": settings.get("timeout", settings.get("default-timeout", "")).partition(".")[0],
        "UV_HTTP_RETRIES": settings.get("retries"),
        "SSL_CERT_FILE": settings.get("cert") or environ.get("REQUESTS_CA_BUNDLE"),
        "SSL_CLIENT_CERT": settings.get("client-cert"),
        "HTTP_PROXY": settings.get("proxy"),
        "HTTPS_PROXY": settings.get("proxy"),
    }
    return {name: value for name, value in translated.items() if value and name not in environ}


def is_on(value: str | None) -> bool:
    return (value or "").lower() in _TRUE


def _existing(locations: str) -> list[str]:
    """pip passes over a local folder that is not there, and uv stops."""
    if os.path.exists(locations):
        return [Path(locations).absolute().as_uri()]
    remote = ("http://", "https://")
    return [each for each in locations.split() if each.startswith(remote) or os.path.exists(local_path(each))]


def _config_files(environ: Mapping[str, str]) -> list[Path]:
    """Weakest first, as pip reads them."""
    chosen = environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return []
    home = Path(os.path.expanduser("~"))
    if os.name == "nt":
        name = "pip.ini"
        system = [Path(environ.get("PROGRAMDATA", "C:/ProgramData"), "pip")]
        user = [home / "pip", Path(environ.get("APPDATA", home), "pip")]
    else:
        name = "pip.conf"
        system = [Path(folder, "pip") for folder in environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":")]
        system += [Path("/etc"), Path("/Library/Application Support/pip")]
        user = [home / ".pip", Path(environ.get("XDG_CONFIG_HOME", home / ".config"), "pip")]
        user.append(home / "Library/Application Support/pip")
    if chosen and os.path.exists(chosen):
        user = []
    return [folder / name for folder in (*system, *user, Path(sys.prefix))] + ([Path(chosen)] if chosen else [])
