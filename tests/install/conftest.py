import functools
import http.server
import os
import threading
from base64 import b64encode

import pytest

from coimport.install import uv


@pytest.fixture
def house(tmp_path, monkeypatch):
    """A find-links folder that is the only source of packages, with caches of its own."""
    folder = tmp_path / "wheel house"
    folder.mkdir()
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder))
    monkeypatch.setenv("COIMPORT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv-cache"))
    monkeypatch.chdir(tmp_path)
    uv._settings.cache_clear()
    yield folder
    uv._settings.cache_clear()


@pytest.fixture
def server(tmp_path):
    """Serves tmp_path/served to the user `me` with the password `hunter2`. Yields the URL that holds both."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def send_head(self):
            if self.headers["Authorization"] != f"Basic {b64encode(b'me:hunter2').decode()}":
                return self.send_error(401)
            return super().send_head()

        def log_message(self, *_):
            pass

    handler = functools.partial(Handler, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as served:
        threading.Thread(target=served.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://me:hunter2@127.0.0.1:{served.server_port}"
        served.shutdown()
