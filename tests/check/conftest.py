import socket
import sys

import pytest


@pytest.fixture(autouse=True)
def on_linux():
    if sys.platform != "linux":
        pytest.skip("these build Linux libraries, and run Windows ones under Wine")


@pytest.fixture(params=["linux", "windows"])
def platform(request):
    return request.param


@pytest.fixture
def closed_port():
    with socket.socket() as held:  # bound and not listening, so nothing else can answer there
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
