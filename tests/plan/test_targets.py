import pytest

from coimport.install.tags import wheel_fits
from coimport.model.targets import Build, Platform, Target, Toolchain

WHEELS = {
    "cp313-manylinux_x86_64": (Target(Platform.LINUX, "x86_64", "3.13"), "cp39-abi3-manylinux_2_28_x86_64"),
    "cp313t-manylinux_x86_64": (Target(Platform.LINUX, "x86_64", "3.13", "", "t"), "cp313-cp313t-manylinux1_x86_64"),
    "cp313-musllinux_x86_64": (Target(Platform.LINUX, "x86_64", "3.13", "musl"), "cp313-cp313-musllinux_1_2_x86_64"),
    "cp313-win32": (Target(Platform.WINDOWS, "x86", "3.13"), "cp313-cp313-win32"),
    "cp313-win_amd64": (Target(Platform.WINDOWS, "x86_64", "3.13"), "cp313-cp313-win_amd64"),
    "cp313-macosx_universal2": (Target(Platform.MACOS, "universal2", "3.13"), "cp313-cp313-macosx_11_0_universal2"),
}


@pytest.mark.parametrize("identifier", WHEELS)
def test_a_target_has_cibuildwheels_identifier_and_only_its_own_wheel_fits(identifier):
    target = WHEELS[identifier][0]
    assert Build(target, Toolchain.GCC).wheel_id == identifier
    assert [name for name, (_, tag) in WHEELS.items() if wheel_fits(f"a-1-{tag}.whl", target)] == [identifier]
