import socket

import pytest

from helpers.compilers import HERE
from helpers.tools import unavailable

# The tests of the probe and the engine. The other files lean on Linux's signals, /proc or tools throughout.
RUN_ON_EVERY_SYSTEM = ("api", "causes", "clashes", "hidden_faults", "mirrors", "outcomes", "shutdown", "why")


@pytest.fixture(autouse=True, scope="module")
def on_a_system_that_suits(request):
    if HERE != "linux" and request.path.stem.removeprefix("test_") not in RUN_ON_EVERY_SYSTEM:
        unavailable("this needs Linux")


@pytest.fixture(params=["linux", "windows"] if HERE == "linux" else [HERE])
def platform(request):
    """This machine's, and on Linux also Windows under Wine."""
    return request.param


@pytest.fixture
def closed_port():
    with socket.socket() as held:  # bound and not listening, so nothing else can answer there
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
