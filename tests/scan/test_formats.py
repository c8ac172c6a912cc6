import struct
import subprocess
from pathlib import Path

import isal.isal_zlib
import pytest

from coimport.errors import UnreadableError
from coimport.scan import symbols
from coimport.scan.formats.source import CHUNK
from coimport.scan.inventory import read_library
from coimport.scan.markers import find_markers
from coimport.scan.type_names import type_names
from helpers.tools import require_linux
from scan.lief_facts import liefs, ours
from scan.toolbox import MINGW, ZIG, universal

PLATFORMS = ("linux", "windows", "macos")


@pytest.mark.parametrize(
    ("platform", "library"),
    [("linux", "libsolver.so.1"), ("windows", "solver.dll"), ("macos", "@rpath/libsolver.dylib")],
)
def test_a_module_is_read_as_lief_reads_it(samples, platform, library):
    binary = read_library(samples[platform])
    assert (binary.platform, binary.module) == (platform, "core")
    assert binary.pybind11_ids == ("__pybind11_internals_v11_mine__",)
    assert library in binary.needed
    assert "solve" in symbols.imports(binary)
    assert ours(samples[platform]) == liefs(samples[platform])


@pytest.mark.parametrize(
    ("compiler", "name"), [("gcc", "libstdc++.so.6"), ("gcc", "libgomp.so.1"), (f"{MINGW}gcc", "libwinpthread-1.dll")]
)
def test_a_compilers_runtime_is_read_as_lief_reads_it(compiler, name):
    require_linux(compiler)
    path = Path(subprocess.check_output([compiler, f"-print-file-name={name}"], text=True).strip())
    assert len(ours(path)["exports"]) > 100
    assert ours(path) == liefs(path)


def test_a_published_module_is_read_as_lief_reads_it():
    path = Path(isal.isal_zlib.__file__)
    assert read_library(path).module == "isal_zlib"
    assert ours(path) == liefs(path)


@pytest.mark.parametrize("flag", ["-m32", "-Wl,--hash-style=sysv", "-fvisibility=hidden"])
def test_elf_variants(tools, flag):
    code = "int theirs(void); __attribute__((constructor)) int mine(void) { return theirs(); }"
    path = tools.library("linux", "libx.so", code, flag)
    assert ours(path)["imports"] == {"theirs"}
    assert ours(path) == liefs(path)


def test_big_endian_elf(tools, tmp_path):
    (tmp_path / "x.c").write_text("int theirs(void); int mine(void) { return theirs(); }")
    tools.run(
        *ZIG,
        "cc",
        "-target",
        "s390x-linux-none",
        "-O1",
        "-shared",
        "-fPIC",
        "-nostdlib",
        tmp_path / "x.c",
        "-o",
        tmp_path / "x.so",
    )
    assert read_library(tmp_path / "x.so").archs == ("s390x",)
    assert ours(tmp_path / "x.so") == liefs(tmp_path / "x.so")


def test_elf_without_section_headers(samples, tmp_path):
    data = bytearray(samples["linux"].read_bytes())
    del data[struct.unpack_from("<Q", data, 40)[0] :]
    data[40:48], data[58:64] = bytes(8), bytes(6)
    (tmp_path / "core.so").write_bytes(data)
    assert ours(tmp_path / "core.so") == ours(samples["linux"])


def test_pe_delayed_imports_ordinals_and_version(tools, tmp_path):
    (tmp_path / "late.def").write_text("LIBRARY late.dll\nEXPORTS\nlater\nnumbered @7 NONAME\n")
    (tmp_path / "x.c").write_text(
        "int later(void), numbered(void); void __delayLoadHelper2(void) {}"
        "int mine(void) { return later() + numbered(); }"
    )
    tools.run(*ZIG, "dlltool", "-m", "i386:x86-64", "-d", tmp_path / "late.def", "-l", tmp_path / "late.lib")
    tools.run(f"{MINGW}gcc", "-c", tmp_path / "x.c", "-o", tmp_path / "x.o")
    options = ["-dll", "-noentry", "-delayload:late.dll", "-export:mine", f"-out:{tmp_path / 'x.dll'}"]
    tools.run(*ZIG, "lld-link", *options, tmp_path / "x.o", tmp_path / "late.lib", tools.version_resource(14, 26, 3, 4))
    binary = read_library(tmp_path / "x.dll")
    assert (binary.delay_loaded, binary.file_version, binary.toolset) == (("late.dll",), (14, 26, 3, 4), (14, 0))
    assert symbols.imports(binary) == {"later", "#7"}
    assert ours(tmp_path / "x.dll") == liefs(tmp_path / "x.dll")


def test_universal_binary(tools, samples, tmp_path):
    intel = tools.module("macos", "core", "int only_intel(void) { return 1; }", arch="x86_64")
    path = tmp_path / "core.so"
    path.write_bytes(universal(intel, samples["macos"]))
    assert read_library(path).archs == ("x86_64", "arm64")
    assert {"only_intel", "run"} <= ours(path)["exports"]
    assert "solve" not in ours(path)["imports"]
    assert ours(path) == liefs(path)


@pytest.mark.parametrize("platform", PLATFORMS)
def test_a_binary_cut_short_is_unreadable(samples, platform, tmp_path):
    data = samples[platform].read_bytes()
    for length in (0, 3, 20, 100, len(data) // 2, len(data) - 1):
        (tmp_path / "cut.so").write_bytes(data[:length])
        with pytest.raises(UnreadableError, match=r"cut\.so"):
            read_library(tmp_path / "cut.so")


@pytest.mark.parametrize(
    ("platform", "offset", "size"),
    [
        *(("linux", offset, size) for offset, size in ((32, 8), (40, 8), (56, 2), (60, 2), (-32, 8))),
        *(("windows", offset, size) for offset, size in ((0x3C, 4), (0x86, 2), (0x104, 4), (0x108, 4), (0x110, 4))),
        *(("macos", offset, 4) for offset in (16, 20, 36)),
    ],
)
def test_an_absurd_count_or_offset_is_unreadable(samples, platform, offset, size, tmp_path):
    data = bytearray(samples[platform].read_bytes())
    data[offset : offset + size] = b"\xf0" * size
    (tmp_path / "absurd.so").write_bytes(data)
    with pytest.raises(UnreadableError):
        read_library(tmp_path / "absurd.so")


def test_an_id_is_found_wherever_the_chunks_divide_it():
    data = b"\0__pybind11_internals_v4_msvc__call_once_storage_\0swig_runtime_data5.type_pointer_capsule_mine\0"
    for cut in range(len(data)):
        found = find_markers([bytes(CHUNK) + data[:cut], data[cut:]])
        assert found == (("__pybind11_internals_v4_msvc__",), ("swig_runtime_data5.type_pointer_capsule_mine",), False)


def test_type_names_of_compiled_classes(tools):
    code = """namespace pkg { struct Widget { virtual ~Widget(); }; Widget::~Widget() {} }
        struct Plain { virtual ~Plain(); }; Plain::~Plain() {}
        template <class T> struct Box { virtual ~Box() {} }; template struct Box<int>;
        const char *decoys[] = {"3rd_party", "64bit", "N2E", ".?AVWidget@pkg@@"};"""
    source = tools.folder / "types.cpp"
    source.write_text(code)
    library = tools.library("linux", "libtypes.so", "", source, "-fvisibility=hidden", "-s")
    assert type_names(library.read_bytes()) == {"N3pkg6WidgetE", "5Plain", "3BoxIiE", ".?AVWidget@pkg@@"}
