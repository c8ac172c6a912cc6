"""Releases that must pass. Most look like a faulty one."""

from escapes import binaries, covers
from escapes.release import PLATFORM, Program, Release, Wheel, partner_wheel
from escapes.triggers import Condition, plant


def add_programs(release: Release) -> None:
    """Have the oracle try the victim alone, and everything in both directions."""
    company = [wheel for wheel in release.wheels if wheel is not release.wheel]
    call = f"\nassert {release.victim}.work()"
    release.programs = [Program(f"import {release.victim}{call}", [*company, *release.alone])]
    names = [*(wheel.name for wheel in release.everything), *release.modules]
    for order in (names, names[::-1]):
        # A peer's own crash at exit is not the release's.
        source = f"import os, {', '.join(order)}{call}\nos._exit(0)"
        release.programs.append(Program(source, [*company, *release.everything]))


def plain(release: Release) -> None:
    """Leave the release as it was made."""


def uses_threads_or_workers(release: Release) -> None:
    plant(release, Condition([], at_import="False"), release.chance.choice(["thread", "worker"]))


def module_needs_a_sibling(release: Release) -> None:
    refusal = f"if '{release.victim}' not in events:\n    raise ImportError('its base class is not registered')"
    release.wheel.put_module("ours._derived", refusal)


def module_for_a_newer_cpu(release: Release) -> None:
    release.wheel.put_module("ours._core_avx512", "illegal_instruction()")
    release.wheel.put_module("ours._core_generic")
    choice = "if HAS_AVX512:\n    from . import _core_avx512\nelse:\n    from . import _core_generic"
    release.wheel.add_code("ours", f"HAS_AVX512 = False\n{choice}")


def several_builds_of_one_module(release: Release) -> None:
    once = "if 'Circuit' in events:\n    raise ImportError('type \"Circuit\" is already registered!')\n"
    for build in ("sse2", "polyfill"):
        release.wheel.put_module(f"ours._core_{build}", once + "events.append('Circuit')")
    release.wheel.add_code("ours", "import importlib\ncore = importlib.import_module('ours._core_' + 'sse2')")


def libraries_in_a_wheel_of_their_own(release: Release) -> None:
    files: dict[str, str | bytes] = {f"ours_core/{binaries.LIBRARY}": binaries.library(1)}
    release.wheels.append(Wheel("ours_core", files, tag=f"py3-none-{PLATFORM}"))
    release.wheel.requires.append("ours_core")
    release.wheel.put_module(release.victim, calls="answer", rpath="$ORIGIN/../ours_core")


def library_from_a_dependency(release: Release) -> None:
    provider = partner_wheel("provider")
    provider.files[f"provider/{binaries.LIBRARY}"] = binaries.library(1)
    release.index.append(provider)
    release.dependencies.append(provider)
    release.wheel.requires.append("provider")
    release.wheel.put_module(release.victim, calls="answer", rpath="/nowhere/build:$ORIGIN/../provider")


def same_library_as_the_peer(release: Release) -> None:
    for wheel, module in ((release.peers[0], "peer_a._native"), (release.wheel, release.victim)):
        wheel.put_module(module, calls="answer", rpath="$ORIGIN")
        wheel.files[f"{module.partition('.')[0]}/{binaries.LIBRARY}"] = binaries.library(1)


def optional_import_of_the_peer(release: Release) -> None:
    release.wheel.add_code("ours", "try:\n    import peer_a\nexcept ImportError:\n    peer_a = None")


def dies_only_below_the_peers_range(release: Release) -> None:
    release.index += [partner_wheel("peer_a", "2.0"), partner_wheel("peer_a", "2.1")]
    release.config["peers"][0] = "peer_a>=2.1"
    plant(release, Condition([], "getattr(sys.modules.get('peer_a'), 'VERSION', '') == '2.0'"), "import")


def harmless_path_file(release: Release) -> None:
    release.wheel.files["ours.pth"] = "import sys; sys.ours_is_installed = True\n"


HEALTHY = [
    plain,
    uses_threads_or_workers,
    module_needs_a_sibling,
    module_for_a_newer_cpu,
    several_builds_of_one_module,
    libraries_in_a_wheel_of_their_own,
    library_from_a_dependency,
    same_library_as_the_peer,
    optional_import_of_the_peer,
    dies_only_below_the_peers_range,
    harmless_path_file,
    *covers.COVERS,
]
