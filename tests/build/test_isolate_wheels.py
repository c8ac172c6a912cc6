"""`coimport isolate WHEEL --out DIR`."""

import hashlib
import subprocess
import sys
import zipfile

import lief
import pytest

from helpers.native import PYTHON_H, library
from helpers.projects import cmake_project, ids_of, real_module
from helpers.tools import REPOSITORY, coimport, require_linux, write_files
from helpers.wheels import make_wheel
from scan.toolbox import Toolbox, universal

DEFAULT = "__pybind11_internals_v4_gcc_libstdcpp_cxxabi1016__"
TYPES = "namespace geo { struct Shape { int sides = 4; }; struct Secret {}; }"
OWNER = 'py::class_<geo::Shape>(m, "Shape").def(py::init<>());'
USER = 'm.def("sides", [](const geo::Shape &shape) { return shape.sides; });'
# It takes its place in the process as pybind11 does, under the key that KEY makes.
REGISTERS = """
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "core", nullptr, -1};
PyMODINIT_FUNC PyInit_core() {
    PyObject *m = PyModule_Create(&definition);
    PyModule_AddStringConstant(m, "id", "%s");
    PyDict_SetItem(PyEval_GetBuiltins(), KEY, PyCapsule_New(m, nullptr, nullptr));
    return m;
}
"""


def isolate(*wheels, out, **options):
    return coimport("isolate", *wheels, "--out", out, **{"cwd": out.parent} | options)


def registering_wheel(folder, key=f'PyUnicode_FromString("{DEFAULT}")'):
    require_linux()
    module = library(folder, "core", (REGISTERS % DEFAULT).replace("KEY", key), flags=PYTHON_H)
    return make_wheel(folder, "alpha", {"alpha/__init__.py": "", "alpha/core.so": module}, tag="py3-none-linux_x86_64")


@pytest.fixture(scope="module")
def modules(tmp_path_factory, build):
    """Real pybind11 modules with the default id, by name."""
    folder = tmp_path_factory.mktemp("modules")
    bodies = {"_owner": OWNER + 'm.def("secret", [] { return geo::Secret(); });', "_user": USER, "_bystander": ""}
    project = cmake_project(folder, {name: real_module(name, body, TYPES) for name, body in bodies.items()})
    zipfile.ZipFile(next(build(project, "--no-isolate").out.iterdir())).extractall(folder / "built")
    return {path.name.partition(".")[0]: path for path in folder.glob("built/pkg/*.so")}


def wheel_of(folder, name, modules, **options):
    files = {f"{name}/__init__.py": "", **{f"{name}/{path.name}": path for path in modules}}
    return make_wheel(folder, name, files, tag="py3-none-linux_x86_64", **options)


def test_a_wheel_that_crashes_beside_onnxruntime_passes_once_isolated(tmp_path, build):
    (wheel,) = build(REPOSITORY / "fixtures/shared-internals", "--no-isolate").out.iterdir()
    before = coimport("check", wheel, "onnxruntime")
    assert (before.code, before.first["rule"]) == (1, "shared-internals"), before.text
    ran = isolate(wheel, out=tmp_path / "out")
    assert (ran.code, ran.rules, ran.result["depth"]) == (0, [], "native"), ran.text
    after = coimport("check", tmp_path / "out" / wheel.name, "onnxruntime")
    assert (after.code, after.rules) == (0, []), after.text


@pytest.mark.xdist_group("prebuilt")
def test_modules_that_share_a_type_keep_one_id(tmp_path, modules):
    wheel = wheel_of(tmp_path, "pkg", modules.values())
    ran = isolate(wheel, out=tmp_path / "out")
    ids = ids_of(ran)
    assert ids["pkg._owner"] == ids["pkg._user"] != ids["pkg._bystander"]
    assert not any("_system_" in each for each in ids.values())
    assert sorted(ran.rules) == ["foreign-type", "split-type"]  # nobody binds geo::Secret, which is only a warning
    zipfile.ZipFile(tmp_path / "out" / wheel.name).extractall(tmp_path / "site")
    script = "from pkg import _owner, _user; assert _user.sides(_owner.Shape()) == 4"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path / "site", check=True)

    write_files(tmp_path, {"coimport.toml": "isolation.auto-group = false"})
    refused = isolate(wheel, out=tmp_path / "refused")
    assert (refused.code, refused.rules, (tmp_path / "refused").exists()) == (1, ["split-type"], False), refused.text


@pytest.mark.xdist_group("prebuilt")
@pytest.mark.parametrize("requires", [["provider"], []], ids=["declared", "undeclared"])
def test_a_type_of_another_wheel_points_to_keep(tmp_path, modules, requires):
    wheel_of(tmp_path / "dist", "provider", [modules["_owner"]])
    wheel_of(tmp_path / "dist", "user", [modules["_user"]], requires=requires)
    ran = isolate(tmp_path / "dist", out=tmp_path / "out")
    assert (ran.code, set(ran.rules), (tmp_path / "out").exists()) == (1, {"foreign-type"}, False), ran.text
    assert any('keep = ["user._user"]' in each["fix"] for each in ran.result["findings"] if each["severity"] == "error")
    if requires:  # keeping the user alone would part the two as well
        write_files(tmp_path, {"coimport.toml": 'isolation.keep = ["user._user"]'})
        ran = isolate(tmp_path / "dist", out=tmp_path / "out")
        assert ran.code == 1 and 'keep = ["provider._owner", "user._user"]' in ran.first["fix"], ran.text


def test_an_id_that_is_put_together_at_run_time_is_refused(tmp_path):
    backwards = f'PyUnicode_FromString("{DEFAULT[::-1]}")'
    key = f"PyObject_GetItem({backwards}, PySlice_New(Py_None, Py_None, PyLong_FromLong(-1)))"
    ran = isolate(registering_wheel(tmp_path, key), out=tmp_path / "out")
    assert (ran.code, (tmp_path / "out").exists()) == (3, False), ran.text
    assert f"still uses {DEFAULT}" in ran.text


def test_it_can_be_run_again_and_overwrites_only_its_own_wheels(tmp_path):
    wheel, out = registering_wheel(tmp_path / "dé but"), tmp_path / "out"
    plain = make_wheel(wheel.parent, "plain", {"plain.py": ""})
    assert ids_of(isolate(wheel.parent, out=out)) == ids_of(isolate(wheel, out=out)) != {"alpha.core": DEFAULT}
    assert (out / plain.name).read_bytes() == plain.read_bytes()
    again = isolate(out / wheel.name, out=tmp_path / "again")
    assert (again.code, again.rules) == (0, []), again.text
    assert (tmp_path / "again" / wheel.name).read_bytes() == (out / wheel.name).read_bytes()

    original = wheel.read_bytes()
    (out / wheel.name).write_bytes(original)
    for folder in (wheel.parent, out):
        assert (isolate(wheel, out=folder).code, (folder / wheel.name).read_bytes()) == (2, original)
    assert coimport("isolate", wheel).code == isolate(tmp_path / "no-1-py3-none-any.whl", out=out).code == 2
    wheel.write_bytes(original[:-40])
    assert isolate(wheel, out=tmp_path / "damaged").code == 3


def test_a_mac_wheel_gets_its_ad_hoc_signature_renewed(tmp_path):
    tools, code = Toolbox(tmp_path), f'const char id[] = "{DEFAULT}";'
    both = universal(*(tools.module("macos", "core", code, arch=arch) for arch in ("aarch64", "x86_64")))
    wheel = make_wheel(tmp_path, "alpha", {"alpha/core.so": both}, tag="py3-none-macosx_11_0_universal2")
    ran = isolate(wheel, out=tmp_path / "out")
    assert ids_of(ran)["alpha.core"] != DEFAULT
    changed = zipfile.ZipFile(tmp_path / "out" / wheel.name).read("alpha/core.so")
    assert DEFAULT.encode() not in changed

    arm = lief.MachO.parse(list(changed)).take(lief.MachO.Header.CPU_TYPE.ARM64)
    signed, signature = changed[arm.fat_offset :][: arm.code_signature.data_offset], bytes(arm.code_signature.content)
    size = 1 << signature[signature.index(bytes.fromhex("fade0c02")) + 39]
    assert b"".join(hashlib.sha256(signed[at : at + size]).digest() for at in range(0, len(signed), size)) in signature

    by_its_owner = bytearray(both)
    by_its_owner[both.index(bytes.fromhex("fade0c02")) + 15] &= ~2  # the ad hoc flag
    wheel = make_wheel(tmp_path, "alpha", {"alpha/core.so": by_its_owner}, tag="py3-none-macosx_11_0_universal2")
    ran = isolate(wheel, out=tmp_path / "refused")
    assert (ran.code, "it is signed" in ran.text, (tmp_path / "refused").exists()) == (3, True, False), ran.text
