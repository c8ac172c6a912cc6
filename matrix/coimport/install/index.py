"""Lists and downloads a package's files, through the simple repository API (PEP 503 and 691)."""

import contextlib
import json
import os
import ssl
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urljoin

import httpx2
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version
from unearth.auth import MultiDomainBasicAuth
from unearth.collector import IndexHTMLParser, IndexPage, parse_json_response
from unearth.fetchers import PyPIClient
from unearth.finder import PackageFinder
from unearth.link import Link

from coimport.errors import IncompleteError
from coimport.install.index_settings import USUAL_INDEX, IndexSettings, Source
from coimport.install.uv import NETWORK_HINT, uv_environment
from coimport.support.files import file_sha256, local_path, replacing
from coimport.support.secrets import without_secrets

_JSON = "application/vnd.pypi.simple.v1+json"
_ACCEPT = f"{_JSON}, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1"


@dataclass(frozen=True)
class IndexFile:
    """A wheel or an sdist, as an index lists it."""

    name: str
    version: Version
    url: str = field(repr=False)  # it may hold a password
    sha256: str = ""  # empty where the index gives none, as a plain folder does
    requires_python: str = ""
    yanked: bool = False

    @property
    def is_wheel(self) -> bool:
        return self.name.endswith(".whl")


def list_files(package: str, settings: IndexSettings) -> list[IndexFile]:
    """List every file of `package`. An index that cannot be asked is an error, never an empty list."""
    package = canonicalize_name(package)
    files: list[IndexFile] = []
    with _client(settings, f"list the releases of {package}") as client:
        for source in _reachable(settings.find_links, settings):
            files += _files_at(source, package, client)
        for source in _reachable(settings.indexes, settings):
            found = _files_at(source, package, client)
            files += found
            if found and settings.stops_at_first_index:
                break
    if settings.is_offline and not files:
        raise IncompleteError(f"cannot list the releases of {package}: uv is set to work offline", "Unset UV_OFFLINE.")
    first_of_each_name: dict[str, IndexFile] = {}
    for file in files:
        first_of_each_name.setdefault(file.name, file)
    return list(first_of_each_name.values())


def fetch_file(file: IndexFile, destination: Path, settings: IndexSettings) -> None:
    """Download `file`. Nothing is written unless it has the hash that the index gave."""
    with replacing(destination) as temporary:
        with (
            temporary.open("wb") as written,
            _client(settings, f"download {file.name}") as client,
            contextlib.closing(_get(client, file.url)) as response,
        ):
            written.writelines(response.raise_for_status().iter_bytes())
        if file.sha256 and file_sha256(temporary) != file.sha256:
            hint = "Try again. If it happens again, tell whoever runs the index."
            raise IncompleteError(f"{file.name} does not have the hash that the index gives for it", hint)


def _reachable(sources: tuple[Source, ...], settings: IndexSettings) -> list[Source]:
    return [source for source in sources if source.url.startswith("file:") or not settings.is_offline]


@contextlib.contextmanager
def _client(settings: IndexSettings, action: str) -> Iterator[PyPIClient]:
    urls = [source.url for source in (*settings.indexes, *settings.find_links)]
    try:
        context = ssl.create_default_context(cafile=settings.certificates)
        if settings.client_certificate:
            context.load_cert_chain(settings.client_certificate)
    except OSError as error:
        raise IncompleteError(f"cannot {action}: a certificate cannot be read", NETWORK_HINT, str(error)) from None
    try:
        with PyPIClient(
            auth=MultiDomainBasicAuth(prompting=False, index_urls=urls),
            trusted_hosts=settings.insecure_hosts,
            verify=context,
            proxy=settings.proxy,
            timeout=settings.timeout,
            follow_redirects=True,
        ) as client:
            yield client
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        said = without_secrets(str(error)).partition("\n")[0]
        raise IncompleteError(f"cannot {action}: the package index cannot be reached", NETWORK_HINT, said) from None


def _get(client: PyPIClient, url: str, accept: str = "*/*") -> httpx2.Response:
    response = client.send(client.build_request("GET", url, headers={"Accept": accept}), stream=True)
    if response.status_code not in (401, 403) or not (login := _login_stored_by_uv(url)):
        return response
    response.close()
    request = client.build_request("GET", url, headers={"Accept": accept, "Authorization": login})
    return client.send(request, stream=True, auth=None)


def _login_stored_by_uv(url: str) -> str:
    """Ask uv for the Authorization header that `uv auth login` stored for `url`."""
    from uv import find_uv_bin

    command = [find_uv_bin(), "auth", "helper", "--no-config", "--protocol=bazel", "get"]
    question = json.dumps({"uri": url})
    answer = subprocess.run(command, input=question, env=uv_environment(), capture_output=True, encoding="utf-8")
    if answer.returncode:
        return ""
    return "".join(json.loads(answer.stdout).get("headers", {}).get("Authorization", []))


def _files_at(source: Source, package: str, client: PyPIClient) -> list[IndexFile]:
    url = PackageFinder().sources[0]["url"] if source.url == USUAL_INDEX else source.url
    if not source.is_flat:
        url = f"{url.rstrip('/')}/{package}/"
    if url.startswith("file:") and local_path(url).is_dir():
        folder = local_path(url)
        if source.is_flat:
            return _files_in([Link.from_path(path) for path in sorted(folder.iterdir())], package)
        url = (folder / "index.html").as_uri()
    with contextlib.closing(_get(client, url, _ACCEPT)) as response:
        if response.status_code == 404:
            return []
        response.raise_for_status().read()
    is_json = response.headers.get("Content-Type", "").startswith(_JSON)
    return parse_page(response.text, url if url.startswith("file:") else str(response.url), package, is_json=is_json)


def parse_page(page: str, url: str, package: str, *, is_json: bool) -> list[IndexFile]:
    """Read the files of `package` that an index's page lists."""
    try:
        if is_json:
            return _files_in(parse_json_response(IndexPage(Link(url), page.encode(), None, _JSON)), package)
        return _files_in(_links_in_html(page, url), package)
    except (ValueError, TypeError, AttributeError, AssertionError, RecursionError) as error:
        message = f"cannot list the releases of {package}: the index's page for it is malformed"
        raise IncompleteError(message, "Check the index's URL.", without_secrets(str(error))[:200]) from None


def _files_in(links: Iterable[Link], package: str) -> list[IndexFile]:
    files = []
    for link in links:
        version = _version_in(link.filename, package)
        if version is None:
            continue
        sha256 = (link.hashes or {}).get("sha256") or (link.hash if link.hash_name == "sha256" else "")
        requires_python, yanked = str(link.requires_python or ""), link.yank_reason is not None
        files.append(
            IndexFile(link.filename, version, link.url_without_fragment, str(sha256 or ""), requires_python, yanked)
        )
    return files


def _links_in_html(page: str, url: str) -> list[Link]:
    """Read a page's anchors. unearth's own reader misses a `data-yanked` that has no value, which PEP 592 allows."""
    parser = IndexHTMLParser()
    parser.feed(page)
    links = []
    for anchor in parser.anchors:
        target = urljoin(urljoin(url, parser.base_url), anchor.get("href"))
        yank_reason = "" if "data-yanked" in anchor else None
        links.append(Link(target, yank_reason=yank_reason, requires_python=anchor.get("data-requires-python")))
    return links


def _version_in(filename: str, package: str) -> Version | None:
    """Read the version in the name of one of `package`'s files. None for any other name."""
    if os.path.basename(filename.replace("\\", "/")) != filename:
        return None
    try:
        if filename.endswith(".whl"):
            name, version, _, _ = parse_wheel_filename(filename)
        else:
            name, version = parse_sdist_filename(filename)
    except ValueError:
        return None
    return version if name == package else None
