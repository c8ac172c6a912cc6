"""Tiny real libraries for all three systems, and wheels that hold them."""

import importlib.util
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from coimport.rules import judge
from coimport.scan.inventory import read_wheels
from helpers.tools import require, require_linux, unavailable
from helpers.wheels import make_wheel

MINGW = "x86_64-w64-mingw32-"
ZIG = [sys.executable, "-m", "ziglang"]
SUFFIX = {"linux": ".so", "windows": ".pyd", "macos": ".so"}
TAG = {"linux": "linux_x86_64", "windows": "win_amd64", "macos": "macosx_11_0_arm64"}


class Toolbox:
    def __init__(self, folder):
        self.folder = folder

    def library(self, platform, name, code, *flags, arch="aarch64"):
        """A shared library called `name`, with no C library. `flags` may hold other libraries to link to."""
        output = Path(tempfile.mkdtemp(dir=self.folder), name)
        source = output.with_name("source.c")
        source.write_text(code, encoding="utf-8")
        compiler = {
            "linux": ["gcc", "-fPIC", f"-Wl,-soname,{name},--no-as-needed"],
            "windows": [f"{MINGW}gcc", "-Wl,--export-all-symbols,--entry=0"],
            "macos": [*ZIG, "cc", "-target", f"{arch}-macos", "-O1", f"-Wl,-install_name,@rpath/{name}"],
        }[platform]
        self.run(*compiler, "-shared", "-nostdlib", source, *flags, "-o", output)
        return output

    def module(self, platform, name, code="", *flags, **options):
        code += f"\nvoid *PyInit_{name}(void) {{ return 0; }}"
        return self.library(platform, name + SUFFIX[platform], code, *flags, **options)

    def version_resource(self, *version):
        script = Path(tempfile.mkdtemp(dir=self.folder), "version.rc")
        script.write_text(f"1 VERSIONINFO FILEVERSION {','.join(map(str, version))} BEGIN END\n")
        self.run(f"{MINGW}windres", script, script.with_suffix(".o"))
        return script.with_suffix(".o")

    def wheel(self, name, files, platform="linux", **options):
        """`files` is a mapping, or a list of files for the package's own folder."""
        members = files if isinstance(files, dict) else {f"{name}/{file.name}": file for file in files}
        return make_wheel(self.folder, name, members, tag=f"py3-none-{TAG[platform]}", **options)

    def run(self, *command):
        (require_linux if command[0] == "gcc" else require)(command[0])
        if "ziglang" in command and not importlib.util.find_spec("ziglang"):
            unavailable("ziglang is not installed")
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def findings(*wheels):
    inventory = read_wheels(wheels)
    assert not inventory.unreadable
    return judge(inventory)


def summary(*wheels):
    return [(finding.rule, finding.severity) for finding in findings(*wheels)]


def with_toolset(dll, major, minor):
    """GNU ld has no option for the linker version that it records."""
    data = bytearray(dll.read_bytes())
    struct.pack_into("BB", data, struct.unpack_from("<I", data, 0x3C)[0] + 26, major, minor)
    dll.write_bytes(data)
    return dll


def universal(*slices):
    header, body = struct.pack(">II", 0xCAFEBABE, len(slices)), b""
    for data in map(Path.read_bytes, slices):
        header += struct.pack(">5I", *struct.unpack_from("<II", data, 4), (1 << 14) + len(body), len(data), 14)
        body += data + bytes(-len(data) % (1 << 14))
    return header.ljust(1 << 14, b"\0") + body[: len(body) - (-len(data) % (1 << 14))]
