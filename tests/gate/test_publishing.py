import io
import tarfile

import pytest

from coimport.gate.publishing import is_private, unpublishable
from helpers.wheels import make_wheel


@pytest.mark.parametrize(
    "platform", ["any", "win_amd64", "manylinux_2_28_x86_64.manylinux2014_x86_64", "macosx_11_0_arm64"]
)
def test_public_platforms(tmp_path, platform):
    assert unpublishable(make_wheel(tmp_path, "demo", {}, tag=f"cp312-abi3-{platform}")) is None


@pytest.mark.parametrize(
    ("version", "platform", "expected"),
    [
        ("1.0", "linux_x86_64", "platform tag is linux_x86_64"),
        ("1.0", "manylinux_2_28_x86_64.linux_x86_64", "platform tag is linux_x86_64"),
        ("1.0", "mingw_x86_64", "platform tag is mingw_x86_64"),
        ("1.0+g1a2b", "any", "local part +g1a2b"),
    ],
)
def test_what_pypi_refuses(tmp_path, version, platform, expected):
    assert expected in unpublishable(make_wheel(tmp_path, "demo", {}, version, f"py3-none-{platform}")).message


def test_a_private_sdist(tmp_path):
    metadata = b"Metadata-Version: 2.1\nName: demo\nVersion: 1\nClassifier: Private :: Do Not Upload\n"
    with tarfile.open(tmp_path / "demo-1.tar.gz", "w:gz") as sdist:
        member = tarfile.TarInfo("demo-1/PKG-INFO")
        member.size = len(metadata)
        sdist.addfile(member, io.BytesIO(metadata))
    assert is_private(tmp_path / "demo-1.tar.gz")


@pytest.mark.parametrize("name", ["demo-1-py3-none-any.whl", "demo-1.tar.gz", "notes.txt"])
def test_a_file_that_is_no_distribution(tmp_path, name):
    (tmp_path / name).write_text("junk")
    assert "not a readable wheel or sdist" in unpublishable(tmp_path / name).message
