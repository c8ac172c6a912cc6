"""Faults that are not a trigger and a moment: in packaging, in the build machine's help, or in harm to a peer."""

import platform
import sys

from escapes import binaries
from escapes.release import LAST_WORDS, PLATFORM, PYTHON, Program, Release, Wheel, module_path, native_module
from escapes.triggers import strikes_once

_SAY = f"set_last_words(b'{LAST_WORDS}\\n')\n"
_OTHER_MINOR = 12 if sys.version_info.minor == 11 else sys.version_info.minor - 1


def _fails_alone(release: Release, sign: str = LAST_WORDS, python: str = "") -> None:
    release.programs.append(Program(f"import {release.victim}", release.alone, sign, python))


def _fails_beside_peer(release: Release, check: str) -> None:
    source = f"import peer_a, {release.victim}\n{release.victim}.work()\nassert {check}, {LAST_WORDS!r}"
    release.programs.append(Program(source, release.everything))


def undeclared_dependency(release: Release) -> None:
    release.index.append(Wheel("arrays", {"arrays.py": ""}, tag="py3-none-any"))
    release.peers[0].requires.append("arrays")
    release.wheel.put_module(release.victim, "import arrays")
    _fails_alone(release, "No module named 'arrays'")


def helper_only_in_source_tree(release: Release) -> None:
    folder = release.chance.choice([".", "src"])
    release.project[f"{folder}/helper.py"] = ""
    release.variables["PYTHONPATH"] = str(release.folder / "project" / folder)
    release.wheel.put_module(release.victim, "import helper")
    _fails_alone(release, "No module named 'helper'")


def _library_of_the_build_machine(release: Release, rpath: str) -> None:
    release.project[f"build/{binaries.LIBRARY}"] = binaries.library(1)
    release.wheel.put_module(release.victim, calls="answer", rpath=rpath)
    if release.chance.random() < 0.5:
        release.wheel.tag = f"{PYTHON}-{PYTHON}-linux_{platform.machine()}"
        release.details.append("plain linux tag")
    if release.chance.random() < 0.5:
        release.wheel.files[f"ours.libs/{binaries.LIBRARY}"] = binaries.library(1)
        release.details.append("bundled too")
    _fails_alone(release, binaries.LIBRARY)


def absolute_rpath(release: Release) -> None:
    _library_of_the_build_machine(release, str(release.folder / "project" / "build"))


def library_path_variable(release: Release) -> None:
    release.variables["LD_LIBRARY_PATH"] = str(release.folder / "project" / "build")
    _library_of_the_build_machine(release, "")


def package_without_native_code_aborts(release: Release) -> None:
    package = release.chance.choice(["a_front", "the_front"])
    release.wheel.add_code(package, f"import os\nos.write(2, b'{LAST_WORDS}')\nos.abort()")
    release.programs.append(Program(f"import {package}", release.alone))


def fork_hangs(release: Release) -> None:
    release.config["timeout"] = 5
    release.wheel.put_module(release.victim, _SAY + "hang_after_fork()")
    source = f"import os, {release.victim}\nif not os.fork():\n    os._exit(0)\nos.wait()"
    release.programs.append(Program(source, release.alone))


def hangs_once(release: Release) -> None:
    release.config["timeout"] = 5
    release.wheel.put_module(release.victim, f"{_SAY}if {strikes_once(release)}:\n    hang()")
    _fails_alone(release)


def illegal_instruction_in_a_loaded_module(release: Release) -> None:
    release.wheel.put_module("ours._core_avx512", _SAY + "illegal_instruction()")
    release.wheel.add_code("ours", "from . import _core_avx512")
    release.programs.append(Program("import ours", release.alone))


def _for_old_pythons(release: Release) -> None:
    release.wheel.tag, release.wheel.requires_python = f"cp39-abi3-{PLATFORM}", "<3.11"


def abi3_dies_on_one_python(release: Release) -> None:
    _for_old_pythons(release)
    release.wheel.put_module(release.victim, _SAY + "if sys.version_info[:2] == (3, 10):\n    segfault()")
    _fails_alone(release, python="3.10")


def abi3_calls_a_newer_function(release: Release) -> None:
    _for_old_pythons(release)
    release.wheel.put_module(release.victim, calls="PyType_GetName")
    _fails_alone(release, "PyType_GetName", "3.10")


def module_for_one_of_two_pythons(release: Release) -> None:
    both = f"{PYTHON}.cp3{_OTHER_MINOR}"
    release.wheel.tag = f"{both}-{both}-{PLATFORM}"
    path, suffix = module_path(release.victim), f".cpython-{PYTHON[2:]}-{platform.machine()}-linux-gnu"
    release.wheel.files[path.replace(".abi3", suffix)] = release.wheel.files.pop(path)
    _fails_alone(release, f"No module named '{release.victim}'", f"3.{_OTHER_MINOR}")


def one_wheel_lacks_a_module(release: Release) -> None:
    release.wheel.put_module("ours._extra")
    files = {path: data for path, data in release.wheel.files.items() if path != module_path("ours._extra")}
    other = Wheel("ours", files, tag=f"cp3{_OTHER_MINOR}-cp3{_OTHER_MINOR}-{PLATFORM}", requires=release.wheel.requires)
    release.wheels.append(other)
    installed = [*release.dependencies, other]
    release.programs.append(Program("import ours._extra", installed, "named 'ours._extra'", f"3.{_OTHER_MINOR}"))


def no_entry_point(release: Release) -> None:
    release.wheel.files[module_path(release.victim)] = native_module("ours._old_name")
    _fails_alone(release, "does not define module export function")


def module_for_another_cpu(release: Release) -> None:
    binary, s390x = native_module(release.victim), (22).to_bytes(2, "little")
    release.wheel.files[module_path(release.victim)] = binary[:18] + s390x + binary[20:]
    _fails_alone(release, "cannot open shared object file")


def peer_cannot_be_imported(release: Release) -> None:
    """It is no fault of the release's, but nothing has then been tested beside the peer."""
    peer = release.peers[0]
    peer.files["peer_a/__init__.py"] = "def work(): pass"
    peer.put_module("peer_a._native", f"raise ImportError({LAST_WORDS!r})")
    release.programs.append(Program(f"import {release.victim}, peer_a._native", release.everything))


def exercise_takes_an_argument(release: Release) -> None:
    release.wheel.put_module(release.victim, _SAY + "rare_work = segfault")
    exercise = f"import {release.victim}\ndef test_rare_work(tmp_path):\n    {release.victim}.rare_work()"
    release.add_exercise(release.victim, exercise)
    release.programs.append(Program(f"{exercise}\ntest_rare_work(None)", release.alone))


def flushes_to_zero_beside_peer(release: Release) -> None:
    release.wheel.put_module(release.victim, "if 'peer_a._native' in events:\n    flush_to_zero()")
    _fails_beside_peer(release, "float('1e-300') / 1e10 > 0")


def flushes_to_zero_in_an_exercise(release: Release) -> None:
    release.wheel.put_module(release.victim, "work = flush_to_zero")
    release.add_exercise(release.victim, f"{release.victim}.work()")
    _fails_beside_peer(release, "float('1e-300') / 1e10 > 0")


def handed_the_peers_library(release: Release) -> None:
    for answer, (wheel, module) in enumerate([(release.peers[0], "peer_a._native"), (release.wheel, release.victim)]):
        wheel.put_module(module, calls="answer", rpath="$ORIGIN")
        wheel.files[f"{module.partition('.')[0]}/{binaries.LIBRARY}"] = binaries.library(answer)
    _fails_beside_peer(release, f"{release.victim}.external() == 1")


def overwrites_the_peers_data(release: Release) -> None:
    path = release.chance.choice(["tables/units.txt", "peer_a/units.txt"])
    release.peers[0].files[path], release.wheel.files[path] = "metres", "feet"
    _fails_beside_peer(release, f"open(peer_a.__path__[0] + '/../{path}').read() == 'metres'")


def path_file_kills_the_peer(release: Release) -> None:
    release.wheel.files["ours.pth"] = "import os; os.environ['PEER_THREADS'] = 'many'\n"
    release.peers[0].put_module("peer_a._native", _SAY + "if 'PEER_THREADS' in os.environ:\n    call_abort()")
    release.programs.append(Program("import peer_a", release.everything))


FAULTS = [
    undeclared_dependency,
    helper_only_in_source_tree,
    absolute_rpath,
    library_path_variable,
    package_without_native_code_aborts,
    fork_hangs,
    hangs_once,
    illegal_instruction_in_a_loaded_module,
    abi3_dies_on_one_python,
    abi3_calls_a_newer_function,
    module_for_one_of_two_pythons,
    one_wheel_lacks_a_module,
    no_entry_point,
    module_for_another_cpu,
    peer_cannot_be_imported,
    exercise_takes_an_argument,
    flushes_to_zero_beside_peer,
    flushes_to_zero_in_an_exercise,
    handed_the_peers_library,
    overwrites_the_peers_data,
    path_file_kills_the_peer,
]
