import random
import stat
import struct
import tracemalloc
import zipfile
import zlib

import pytest

from coimport.errors import UnreadableError
from coimport.scan import archive
from coimport.scan.inventory import read_wheels
from coimport.scan.wheels import verify_wheel


def gap_of(wheel):
    (gap,) = read_wheels([wheel]).unreadable
    assert wheel.name in gap.message
    return gap.message


def patch_directory(wheel, offset, value):
    """Sets a 32-bit field of the first member's directory entry."""
    data = bytearray(wheel.read_bytes())
    struct.pack_into("<I", data, data.index(b"PK\1\2") + offset, value)
    wheel.write_bytes(data)


def test_modules_are_named_by_their_installed_path_and_entry_point(tools, samples):
    core = samples["linux"]
    files = {
        "a-1.0.data/platlib/pkg/core.abi3.so": core,
        "pkg/sub/core/__init__.cpython-311-x86_64-linux-gnu.so": core,
        "pkg/other.so": core,
        "pkg.libs/core.so": core,
        "pkg/no_suffix": core,
        "pkg/café.so": tools.library("linux", "x.so", "void PyInitU_caf_dma(void) {}"),
        "pkg/new.so": tools.library("linux", "x.so", "void PyModExport_new(void) {}"),
    }
    inventory = read_wheels([tools.wheel("A_b", files, requires=["Num.Py>=1", "pytest; extra == 'test'"])])
    assert {binary.path: binary.module for binary in inventory.binaries} == {
        "pkg/core.abi3.so": "pkg.core",
        "pkg/sub/core/__init__.cpython-311-x86_64-linux-gnu.so": "pkg.sub.core",
        "pkg/other.so": None,
        "pkg.libs/core.so": None,
        "pkg/no_suffix": None,
        "pkg/café.so": "pkg.café",
        "pkg/new.so": "pkg.new",
    }
    assert [(each.name, each.requires) for each in inventory.distributions] == [("a-b", ("num-py",))]


def test_the_odd_files_of_healthy_wheels_are_no_gap(tools, samples, tmp_path):
    (tmp_path / "main.c").write_text("int main(void) { return 0; }")
    tools.run("gcc", "-c", tmp_path / "main.c", "-o", tmp_path / "main.o")
    tools.run("gcc", tmp_path / "main.o", "-o", tmp_path / "tool")
    elf = samples["linux"].read_bytes()
    files = {
        "a/core.so": elf,
        "a/main.o": tmp_path / "main.o",
        "a/tool": tmp_path / "tool",
        "a/kernel.cubin": elf[:18] + struct.pack("<H", 190) + elf[20:100],
        "a/tests/data/cut.so": elf[:200],
        "a/helper.dll": samples["windows"],
        "a/Main.class": b"\xca\xfe\xba\xbe\0\0\0\x34" + bytes(40),
        "a/zones": "MZ,Mozambique\n",
        "a/libscript.so": "INPUT(libscript.so.1)\n",
        "a/liblink.so": "liblink.so.1",
    }
    inventory = read_wheels([tools.wheel("a", files)])
    assert ([binary.path for binary in inventory.binaries], inventory.unreadable) == (["a/core.so"], ())


@pytest.mark.parametrize("content", [b"", b"\x7fEL", b"not a library at all", b"\x7fELF\2\1" + bytes(20)])
@pytest.mark.parametrize("name", ["a/core.so", "a/tests/core.abi3.so", "a/core.pyd"])
def test_what_is_named_like_a_library_must_be_one(tools, name, content):
    assert name in gap_of(tools.wheel("a", {name: content}))


def test_many_damaged_files_are_summed_up(tools):
    gaps = read_wheels([tools.wheel("a", {f"a/m{index}.pyd": "" for index in range(50)})]).unreadable
    assert (len(gaps), gaps[-1].message) == (5, "cannot read 46 more files of a either")


def test_a_wheel_cut_short(tools, samples):
    wheel = tools.wheel("a", [samples["linux"]])
    wheel.write_bytes(wheel.read_bytes()[:-40])
    assert "cut short" in gap_of(wheel)
    with pytest.raises(UnreadableError, match="cut short"):
        verify_wheel(wheel)


@pytest.mark.parametrize("size", [100, 9 << 20])
@pytest.mark.parametrize(
    ("offset", "value", "cause"), [(16, 1, "CRC"), (24, 50, "more than its stated size"), (20, 1 << 30, "outside")]
)
def test_a_member_that_contradicts_the_directory(tools, size, offset, value, cause):
    wheel = tools.wheel("a", {"a/code.py": "#" * size})
    patch_directory(wheel, offset, value)
    assert cause in gap_of(wheel)


@pytest.mark.parametrize("name", ["../evil.py", "/etc/evil", "a/../../evil", "C:/evil", "a\\..\\..\\evil"])
def test_a_member_that_points_outside(tools, name):
    with pytest.raises(UnreadableError, match="points outside"):
        verify_wheel(tools.wheel("a", {name: ""}))


def test_a_link_may_point_inside_but_not_outside(tools):
    wheel = tools.wheel("a", {})

    def add_link(name, target):
        with zipfile.ZipFile(wheel, "a") as opened:
            link = zipfile.ZipInfo(name)
            link.external_attr = stat.S_IFLNK << 16
            opened.writestr(link, target)

    add_link("a/inside", "../b/file")
    verify_wheel(wheel)
    add_link("a/outside", "../../file")
    assert "points outside" in gap_of(wheel)


@pytest.mark.parametrize("name", ["a/data.bin", "a/libhuge.so"])
def test_a_bomb_is_refused_from_the_directory(tools, name):
    wheel = tools.wheel("a", {name: bytes(1 << 20)})
    patch_directory(wheel, 24, 2 << 30)
    with pytest.raises(UnreadableError, match="zip bomb"):
        verify_wheel(wheel)


def test_a_zip_that_is_no_wheel(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.whl", "w") as opened:
        opened.writestr("a.py", "")
    assert "dist-info" in gap_of(tmp_path / "a.whl")
    assert "No such file" in gap_of(tmp_path / "absent.whl")


def test_a_big_library_is_never_held_whole(tools):
    code = """const char before[64 << 20] = {1}; const char id[] = "__pybind11_internals_v5_late__";"""
    wheel = tools.wheel("a", [tools.module("linux", "core", code, "-fno-toplevel-reorder")])
    tracemalloc.start()
    (binary,) = read_wheels([wheel]).binaries
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (binary.module, binary.pybind11_ids) == ("a.core", ("__pybind11_internals_v5_late__",))
    assert peak < 32 << 20


@pytest.mark.parametrize("inflater", [archive._zlib, zlib], ids=["default", "zlib"])
def test_a_stream_gives_the_right_bytes_in_any_order(tools, monkeypatch, inflater):
    monkeypatch.setattr(archive, "_zlib", inflater)
    monkeypatch.setattr(archive, "KEPT_FIRST", 1)
    monkeypatch.setattr(archive, "KEPT_RECENT", 2)
    chance = random.Random(0)
    data = chance.randbytes(10_007) * 900
    with tools.wheel("a", {"a/data": data}).open("rb") as file:
        source = archive.open_member(file, zipfile.ZipFile(file).getinfo("a/data"))
        for offset in [len(data) - 5, *(chance.randrange(len(data)) for _ in range(8)), 0]:
            expected = data[offset : offset + 1_500_000]
            assert source.read(offset, len(expected), "a part") == expected
        source.verify()
