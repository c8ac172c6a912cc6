"""One function per parser. Each may refuse its input in the documented way, and must not fail in any other."""

import contextlib
import io
import json
import re
import tempfile
import tomllib
import zipfile
from dataclasses import replace
from pathlib import Path

from coimport.adopt.publisher import find_publishers
from coimport.config.checks import KnownNames, check_config
from coimport.config.parse import parse_table
from coimport.errors import IncompleteError, UsageError
from coimport.gate.folder import Folder
from coimport.gate.judgement import Release
from coimport.gate.judgement import judge as judge_release
from coimport.hosts.base import Exit
from coimport.hosts.choose import host_for
from coimport.install.index import parse_page
from coimport.install.index_settings import read_index_settings
from coimport.install.items import parse_lines, read_items
from coimport.install.locks import read_lock
from coimport.isolation.id_bytes import IdError, with_new_ids
from coimport.isolation.modules import binding_modules, readable_type
from coimport.isolation.rewriting import with_library_renamed, with_own_ids
from coimport.model.binaries import Inventory
from coimport.model.codec import DecodeError, decode
from coimport.model.config import Config
from coimport.model.environments import Environment, Interpreter
from coimport.model.migration import migrated
from coimport.model.plans import Plan
from coimport.model.results import Evidence
from coimport.model.scenarios import Scenario
from coimport.model.targets import Depth, host_target
from coimport.peers.onnx.signature import parse_signature
from coimport.peers.onnx.wire import WireError
from coimport.plan.published import parse_release
from coimport.plan.staleness import differences
from coimport.probe.events import read_log
from coimport.probe.instrument import Run
from coimport.probe.instruments import teardown_guard, type_sizes
from coimport.probe.instruments.bindings import parse_binding
from coimport.probe.instruments.calls import parse_calls
from coimport.probe.judge_process import judge_process
from coimport.probe.test_command import with_project
from coimport.probe.unrecorded import settle_endings
from coimport.probe.wanted_files import names_in_source
from coimport.rules import judge
from coimport.scan.archive import ArchiveError
from coimport.scan.facts import read_member
from coimport.scan.formats.source import BytesSource, DamagedError
from coimport.scan.markers import find_markers
from coimport.scan.metadata import parse_metadata, parse_record, wheel_platform
from coimport.scan.paths import import_name
from coimport.scan.python_code import parse_imports
from coimport.scan.startup_code import is_stub
from coimport.scan.symbols import is_cxx_runtime_symbol
from coimport.scan.type_names import type_names
from coimport.scan.wheel_contents import read_wheel_member
from coimport.scan.wheel_tags import read_tags
from coimport.scan.wheels import parse_directory
from coimport.support.symbols import demangle
from coimport_buildcfg.survey import read_facts

_HOST = host_for(Environment(Interpreter(host_target(), Path(), Depth.NATIVE), Path(), Path(), (), Path()))


def binary(data: bytes) -> None:
    """ELF, PE or Mach-O, by the first bytes: the seeds decide which reader is explored."""
    with contextlib.suppress(DamagedError):
        if found := read_member(BytesSource(data), "pkg/core.so", None):
            judge(Inventory(binaries=(found,)))


def python_imports(data: bytes) -> None:
    for statement in parse_imports(data, "pkg/__init__.py"):
        assert not (statement.is_certain and statement.is_caught)


def wheel_tags(data: bytes) -> None:
    name, _, requires_python = data.decode("utf-8", "replace").partition("\n")
    with contextlib.suppress(ValueError):
        tags = read_tags(f"pkg-1-{name}.whl", requires_python)
        assert list(tags.minors) == sorted(tags.minors)


def _changed_bytes(old: bytes, new: bytes) -> int:
    return sum(one != other for one, other in zip(old, new, strict=True))


def own_ids(data: bytes) -> None:
    """A binary is refused, or else keeps its size and has only new ids. That includes a Mach-O file's signature."""
    with contextlib.suppress(DamagedError):
        found = read_member(BytesSource(data), "pkg/core.so", None)
        with contextlib.suppress(IncompleteError):
            for new in with_own_ids([found], lambda _: data, "tag").files.values() if found else ():
                assert _changed_bytes(data, new)
                assert not any(old.encode() in new for old in found.pybind11_ids)


def id_bytes(data: bytes) -> None:
    """Seeds hold an id, whole and in pieces."""
    ids = [each.decode() for each in re.findall(rb"__pybind11_internals_v\d+\w{0,99}?__", data)]
    with contextlib.suppress(IdError):
        new = with_new_ids(data, ids, "tag")
        assert _changed_bytes(data, new) or not ids
        assert not any(each.encode() in new for each in ids)


def rename(data: bytes) -> None:
    """The binary is the library to rename, and then a user of each library that it needs."""
    with contextlib.suppress(DamagedError):
        if not (found := read_member(BytesSource(data), "pkg/libcore.so", None)):
            return
        others = (replace(found, path=f"pkg/{name}", library_name=name, needed=()) for name in found.needed[:2])
        for library in (found, *others):
            with contextlib.suppress(IncompleteError):
                with_library_renamed(replace(library, module=None), [found], lambda _: data)


def bound_types(data: bytes) -> None:
    """What isolation reads from a module: its tags and the names of its C++ types."""
    with contextlib.suppress(DamagedError):
        if found := read_member(BytesSource(data), "pkg/core.so", None):
            with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
                archive.writestr(found.path, data)
            for module in binding_modules(file, Inventory(binaries=(replace(found, module="pkg.core"),))):
                assert all(map(readable_type, module.types))


def symbol(data: bytes) -> None:
    name = data.decode("utf-8", "replace")
    assert bool(demangle(name)) == bool(name)
    readable_type(name)
    read_facts([name])


def wheel(data: bytes) -> None:
    file = io.BytesIO(data)
    with contextlib.suppress(DamagedError, ArchiveError):
        for path, member in parse_directory(file).members.items():
            assert not path.startswith("/")
            read_wheel_member(file, member, path, None, "fuzzed.whl")


def text(data: bytes) -> None:
    parse_metadata(data, "name-1.0.dist-info")
    with contextlib.suppress(DamagedError):
        parse_record(data)
    middle = len(data) // 2
    assert find_markers([data[:middle], data[middle:]]) == find_markers([data])
    assert all(name.encode() in data for name in type_names(data))
    for parse in (is_stub, is_cxx_runtime_symbol, import_name, wheel_platform):
        parse(data.decode("utf-8", "replace"))


def config(data: bytes) -> None:
    try:
        table = tomllib.loads(data.decode())
    except (ValueError, RecursionError):
        return
    with contextlib.suppress(OSError):  # a path that is too long
        check_config(parse_table(Config, table)[0], Path(__file__).with_name("no-project"), KnownNames(["a-rule"], []))


def evidence(data: bytes) -> None:
    """Seeds are a JSON list of a plan and one cell's evidence."""
    try:
        first, second = json.loads(data)
    except (ValueError, TypeError, RecursionError):
        return
    with contextlib.suppress(DecodeError):
        plan, found = decode(Plan, migrated(first)), decode(Evidence, migrated(second))
        differences(plan, (), Config())
        folder = Folder({"evidence/a.json": found}, {}, {"wheels/a-1-py3-none-any.whl": "0"}, {}, frozenset())
        judge_release(folder, Release(Config(), plan, found.source))


def onnx(data: bytes) -> None:
    with contextlib.suppress(WireError):
        assert parse_signature(memoryview(data)).outputs


def probe_log(data: bytes) -> None:
    """The log of a process that may have died, or written anything, at any byte."""
    for exit in (Exit(0), Exit(None), Exit(0xC0000005, "access violation", bad_frees=("logged",))):
        judge_process(read_log(data, str), exit, Scenario(("a",)), Path)
    parse_binding(data.decode("utf-8", "replace"), str)
    parse_calls(data.decode("utf-8", "surrogateescape"), str)
    log = read_log(data, str)
    log.is_unfinished = True
    settle_endings([log], [log.pid])
    run = Run(Scenario(("a",)), None, Path(), str)
    for instrument in (teardown_guard, type_sizes):
        instrument.read(run, [log])


def requirements(data: bytes) -> None:
    text = data.decode("utf-8", "replace")
    assert all(line and "\n" not in line for _, line in parse_lines(text))
    with_project(text, _HOST)
    with tempfile.TemporaryDirectory() as scratch, contextlib.suppress(UsageError, OSError):
        file = Path(scratch, "requirements.txt")
        file.write_bytes(data.replace(b"/", b"_"))  # so that it names no file outside the folder
        read_items([], [file])


def workflow(data: bytes) -> None:
    with tempfile.TemporaryDirectory() as scratch, contextlib.suppress(UsageError):
        Path(scratch, "theirs.yml").write_bytes(data)
        find_publishers(Path(scratch, "own.yml"))


def lock_file(data: bytes) -> None:
    """Seeds are a uv.lock, a pylock.toml and a poetry.lock. No entry may become a second line for the installer."""
    with contextlib.suppress(UsageError, OSError):
        if lock := read_lock(Path(__file__).with_name("no-project") / "uv.lock", data.decode("utf-8", "replace")):
            assert len(lock.text.splitlines()) == len(lock.items) + len(lock.options)


def index_page(data: bytes) -> None:
    """Seeds are a page of the simple repository API in each of its forms. No file's name may leave its folder."""
    page = data.decode("utf-8", "replace")
    with contextlib.suppress(IncompleteError):
        for file in parse_page(page, "file:///simple/a/", "a", is_json=page.startswith("{")):
            assert not set(file.name) & set("/\\")


def index_settings(data: bytes) -> None:
    """Seeds are a uv.toml."""
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch), contextlib.suppress(UsageError):
        Path("uv.toml").write_bytes(data)
        read_index_settings()


def names(data: bytes) -> None:
    """What --release names, and the files that an exercise does."""
    text = data.decode("utf-8", "replace")
    with contextlib.suppress(UsageError):
        assert parse_release(text).name
    assert not any("/" in name for name in names_in_source(text))


TARGETS = {
    "index-page": index_page,
    "index-settings": index_settings,
    "names": names,
    "lock-file": lock_file,
    "workflow": workflow,
    "probe-log": probe_log,
    "requirements": requirements,
    "config": config,
    "evidence": evidence,
    "binary": binary,
    "own-ids": own_ids,
    "id-bytes": id_bytes,
    "rename": rename,
    "bound-types": bound_types,
    "symbol": symbol,
    "wheel": wheel,
    "python-imports": python_imports,
    "wheel-tags": wheel_tags,
    "text": text,
    "onnx": onnx,
}
