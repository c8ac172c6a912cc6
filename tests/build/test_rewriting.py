"""Repairs to built binaries, and the wheel that carries them."""

import base64
import csv
import ctypes
import hashlib
import struct
import subprocess
import sys
import zipfile

import lief
import pytest
from uv import find_uv_bin

from coimport.errors import IncompleteError
from coimport.isolation.id_bytes import IdError, new_id, with_new_ids
from coimport.isolation.repacking import repack_installed
from coimport.isolation.rewriting import Rewrite, with_library_renamed, with_own_ids
from coimport.model.targets import Platform
from coimport.scan.inventory import read_environment
from helpers.native import library
from helpers.tools import require_linux
from helpers.wheels import make_wheel

GCC = "v4_gcc_libstdcpp_cxxabi1016"
SYSTEM = "v11_system_libstdcpp_gxx_abi_1xxx_use_cxx11_abi_1"
# The compiler turns a copy of known length into immediates, or into vector constants.
COPIES = """
API const char *whole() { return "__pybind11_internals_ID__"; }
API void internals(char *to) { COPY(to, "__pybind11_internals_ID__"); }
API void module_local(char *to) { COPY(to, "__pybind11_module_local_ID__"); }
"""


def scanned(site, platform="linux"):
    binaries = read_environment([site], Platform(platform)).binaries
    return {each.name: each for each in binaries}, lambda path: (site / path).read_bytes()


def apply(site, rewrite):
    for path in rewrite.removed:
        (site / path).unlink()
    for path, data in rewrite.files.items():
        (site / path).write_bytes(data)


def sign(file):
    """Only the presence of a certificate table matters here."""
    data = bytearray(file.read_bytes())
    struct.pack_into("<II", data, struct.unpack_from("<I", data, 60)[0] + 168, len(data), 16)
    file.write_bytes(data + bytes(16))


@pytest.mark.parametrize("flags", [["-mno-sse"], ["-msse2"]], ids=["immediates", "vectors"])
@pytest.mark.parametrize("old", [GCC, SYSTEM])
def test_every_copy_of_an_id_changes(tmp_path, old, flags):
    require_linux()
    source = "#define COPY(to, text) __builtin_memcpy(to, text, sizeof text)\n" + COPIES.replace("ID", old)
    file = library(tmp_path / "alpha", "libone", source, flags=flags)
    binaries, read = scanned(tmp_path)
    apply(tmp_path, with_own_ids([binaries["libone.so"]], read, "alpha"))

    loaded, text = ctypes.CDLL(str(file)), ctypes.create_string_buffer(200)
    loaded.whole.restype = ctypes.c_char_p
    loaded.internals(text)
    assert text.value == loaded.whole() == new_id(f"__pybind11_internals_{old}__", "alpha").encode()
    assert old.encode() not in text.value
    loaded.module_local(text)
    assert text.value == new_id(f"__pybind11_module_local_{old}__", "alpha").encode()


def test_ids_differ_by_tag_and_by_what_they_were():
    olds = [f"__pybind11_internals_{each}__" for each in (GCC, GCC.replace("16", "14"), SYSTEM, "v4_msvc", "v4_my_pkg")]
    news = [new_id(old, tag) for tag in ("alpha", "beta") for old in olds]
    assert len({*olds, *news}) == 15
    assert [len(each) for each in news] == 2 * [len(each) for each in olds]


@pytest.mark.parametrize(
    ("old", "stray"), [("v3", b""), (GCC, b"\x48\xb8nals_v4_" + bytes(200) + b"gcc_libs")], ids=["short", "scattered"]
)
def test_an_id_that_cannot_be_changed_whole_is_refused(old, stray):
    whole = f"__pybind11_internals_{old}__"
    with pytest.raises(IdError):
        with_new_ids(whole.encode() + b"\0" + stray, [whole], "alpha")


def test_a_renamed_elf_library_no_longer_clashes(tmp_path):
    require_linux()
    for name, value in (("alpha", 1), ("beta", 2)):
        (tmp_path / "versions").write_text("V1 { global: *; };")
        # The linker keeps the symbol `so` in the tail of the library's name.
        source = f"API int so() {{ return {value}; }}"
        solver = library(tmp_path / name, "libsolver", source, flags=[f"-Wl,--version-script={tmp_path}/versions"])
        library(tmp_path / name, f"lib{name}", "API int so(); API int value() { return so(); }", flags=[solver])
    code = "import ctypes; print([ctypes.CDLL(f'./{n}/lib{n}.so').value() for n in ('alpha', 'beta')])"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).strip() == b"[1, 1]"

    binaries, read = scanned(tmp_path)
    rewrite = with_library_renamed(binaries["libsolver.so"], [binaries["libbeta.so"]], read)
    assert rewrite.removed == {"beta/libsolver.so"}
    apply(tmp_path, rewrite)
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).strip() == b"[1, 2]"


def test_a_dll_is_renamed_unless_what_must_change_is_signed(tmp_path):
    solver = library(tmp_path / "alpha", "Solver", "API int solve() { return 1; }", "windows")
    source = 'API int solve(); API const char *id() { solve(); return "__pybind11_internals_v4_msvc__"; }'
    user = library(tmp_path / "alpha", "user", source, "windows", [solver])
    sign(solver)
    binaries, read = scanned(tmp_path, "windows")

    rewrite = with_library_renamed(binaries["Solver.dll"], list(binaries.values()), read)
    (renamed,) = set(rewrite.files) - {"alpha/user.dll"}
    assert rewrite.files[renamed] == solver.read_bytes()
    assert rewrite.removed == {"alpha/Solver.dll"}
    parsed = lief.PE.parse(list(rewrite.files["alpha/user.dll"]))
    imported = {each.name.lower() for each in parsed.imports}
    assert renamed.removeprefix("alpha/") in imported and "solver.dll" not in imported
    assert b"v4_msvc" not in with_own_ids([binaries["user.dll"]], read, "alpha").files["alpha/user.dll"]

    sign(user)
    with pytest.raises(IncompleteError, match=r"user\.dll: it is signed"):
        with_library_renamed(binaries["Solver.dll"], list(binaries.values()), read)
    with pytest.raises(IncompleteError, match=r"user\.dll: it is signed"):
        with_own_ids([binaries["user.dll"]], read, "alpha")


def install(wheel, folder, layout):
    subprocess.run([find_uv_bin(), "pip", "install", "-q", "-p", sys.executable, layout, folder, wheel], check=True)
    site = next(folder.rglob("*.dist-info")).parent
    return site, read_environment([site], Platform.LINUX).distributions[0]


@pytest.mark.parametrize(
    ("layout", "version", "labelled"),
    [("--prefix", "1.0", "1.0+coimport"), ("--target", "1.0+cpu", "1.0+cpu.coimport")],
)
def test_a_repacked_wheel_is_the_original_with_the_rewrite(tmp_path, layout, version, labelled):
    def files(version, changed):
        return {
            "al_pha/__init__.py": b"def main(): pass",
            **changed,
            f"al_pha-{version}.data/scripts/tool": b"#!python\nprint(1)\n",
            f"al_pha-{version}.data/data/share/al pha/é.txt": b"data",
            f"al_pha-{version}.dist-info/entry_points.txt": b"[console_scripts]\nAlpha = al_pha:main\n",
        }

    original = make_wheel(tmp_path, "al-pha", files(version, {"al_pha/a": "a", "al_pha/old": "old"}), version)
    site, distribution = install(original, tmp_path / "first", layout)
    rewrite = Rewrite({"al_pha/a": b"A", "al_pha/new": b"new", "other/b": b"B"}, frozenset({"al_pha/old"}))
    wheel = repack_installed(site, distribution, rewrite, tmp_path / "out")

    assert wheel.name == f"al_pha-{labelled}-py3-none-any.whl"
    with zipfile.ZipFile(wheel) as archive:
        found = {name: archive.read(name) for name in archive.namelist()}
    *rows, _ = csv.reader(found.pop(f"al_pha-{labelled}.dist-info/RECORD").decode().splitlines())
    assert {name: (base64.urlsafe_b64decode(digest[7:] + "="), int(size)) for name, digest, size in rows} == {
        name: (hashlib.sha256(data).digest(), len(data)) for name, data in found.items()
    }
    own = {name: data for name, data in found.items() if not name.endswith(("/METADATA", "/WHEEL"))}
    assert own == files(labelled, {"al_pha/a": b"A", "al_pha/new": b"new"})
    assert install(wheel, tmp_path / "second", layout)[1].version == labelled

    (site / "al_pha/__init__.py").unlink()  # it may be a link into uv's cache
    (site / "al_pha/__init__.py").write_text("another package's")
    with pytest.raises(IncompleteError, match="has changed since it was installed"):
        repack_installed(site, distribution, rewrite, tmp_path / "refused")
    assert not (tmp_path / "refused").exists()
