"""Which pybind11 ids count as the default one."""

from pathlib import Path

import pytest

from coimport.isolation.default_id import is_default_id
from coimport.isolation.id_bytes import new_id
from coimport.model.binaries import Binary, Inventory
from coimport.model.config import Isolation
from coimport.model.subjects import SubjectWheel
from coimport.model.targets import Platform
from coimport.rules.default_id import default_ids
from coimport_buildcfg.tags import module_tag

DEFAULTS = [
    "v4_gcc_libstdcpp_cxxabi1016",
    "v4_clang_libcpp_cxxabi1002",
    "v4_msvc",
    "v4_msvc_debug",
    "v5_msvc_mscver1940",
    "v11_system_libstdcpp_gxx_abi_1xxx_use_cxx11_abi_1",
    "v11_system_libcpp_abi1",
    "v11_msvc_md_mscver19",
    "v12_msvc_mt_mscver1942",
    "v11_mingw_libstdcpp_gxx_abi_1xxx_use_cxx11_abi_1",
]


def full(short):
    return f"__pybind11_internals_{short}__"


def warnings_for(pybind11_id):
    binary = Binary("pkg", "1.0", "pkg/_core.so", Platform.LINUX, module="pkg._core", pybind11_ids=(pybind11_id,))
    subject = SubjectWheel(Path("pkg.whl"), "pkg", Inventory(binaries=(binary,)), ("pkg._core",), (), "")
    return [finding.rule for finding in default_ids(subject, Isolation())]


@pytest.mark.parametrize("short", [*DEFAULTS, "v3"])
def test_an_id_of_a_plain_build_is_the_default(short):
    assert is_default_id(full(short))
    assert warnings_for(full(short)) == ["default-id"]


@pytest.mark.parametrize("name", ["system-tools", "clang-tidy", "debug-tools", "md-reader", "gcc-libstdcpp", "libcpp"])
def test_a_tag_is_never_the_default_whatever_the_package_is_called(name):
    tagged = full(f"v11_{module_tag(name, '_core')}_libstdcpp_gxx_abi_1xxx_use_cxx11_abi_1")
    assert not is_default_id(tagged)
    assert warnings_for(tagged) == []


@pytest.mark.parametrize("word", ["system_tools", "clang_tidy", "debugger", "md_reader"])
def test_a_word_that_a_project_chose_is_not_the_default(word):
    assert not is_default_id(full(f"v5_{word}_libstdcpp_cxxabi1016"))


@pytest.mark.parametrize("short", DEFAULTS)
def test_a_rewritten_id_is_not_the_default(short):
    assert not is_default_id(new_id(full(short), "tag"))
