"""A peer's native module that its package does not load is excused only if it fails without the release too."""

import pytest

from helpers.native import scripted_modules
from helpers.wheels import make_wheel

HEAD = "import atexit, importlib.util, os, sys\n"
IF_INSTALLED = "if importlib.util.find_spec('alpha'): "
FAULTS = pytest.mark.parametrize(
    "fault", ["os.abort()", "raise ImportError('no')", "atexit.register(os.abort)"], ids=["crash", "raise", "at-exit"]
)


def peer_with(release, **modules):
    sources = {"_used": "", **{name: HEAD + source for name, source in modules.items()}}
    release.peers = [scripted_modules(release.root / "other", "peer", sources, "from . import _used")]
    release.add({"_core": ""})


def peers_states(release):
    return {module: state for module, state in release.states.items() if module.startswith("peer._lazy")}


@FAULTS
def test_a_module_that_fails_only_where_the_release_is_installed(release, fault):
    peer_with(release, _lazy=IF_INSTALLED + fault)
    error = release.one_error()
    assert (error["rule"], error["culprits"][0]["distribution"]) == ("install-breaks-peer", "alpha")
    assert "peers-unused-module" not in [record.get("excuse") for record in release.cell["scenarios"]]


def test_a_module_that_is_broken_anyway_hides_no_other(release):
    peer_with(release, _lazy_a="os.abort()", _lazy_b=f"{IF_INSTALLED}raise ImportError('no')")
    error = release.one_error()
    assert (error["rule"], error["order"]) == ("install-breaks-peer", ["peer._lazy_b"])


def test_a_package_of_the_peers_that_is_not_named_after_it(release):
    files = {"one/__init__.py": "", "two/__init__.py": f"{HEAD}{IF_INSTALLED}raise ImportError('no')"}
    release.peers = [make_wheel(release.root / "other", "peer", files)]
    release.add({"_core": ""})
    assert release.one_error()["rule"] == "install-breaks-peer"


@FAULTS
def test_a_module_that_fails_anyway_is_excused(release, fault):
    peer_with(release, _lazy=fault)
    assert release.run() == 0, release.ran.text
    assert peers_states(release) == {"peer._lazy": "left-out"}


def test_a_module_that_gives_way_to_a_sibling_which_the_release_enables(release):
    peer_with(release, _lazy_a="import alpha", _lazy_b="if 'peer._lazy_a' in sys.modules: os.abort()")
    assert release.run() == 0, release.ran.text
    assert peers_states(release) == {"peer._lazy_a": "imported", "peer._lazy_b": "left-out"}
