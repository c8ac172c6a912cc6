"""Compiles each binary once. A module then gets its behaviour from a script that is written into its bytes."""

import functools
import subprocess
import sysconfig
import tempfile
from pathlib import Path

LIBRARY = "libanswer.so"
_PLACEHOLDER = b"SCRIPT GOES HERE"
_SCRIPT_BYTES = 4096


def module(name: str, script: str, *, calls: str = "", rpath: str = "") -> bytes:
    """Make an extension module. It `calls` a function of Python's, or LIBRARY's `answer`, through `external()`."""
    binary, text = _compiled_module(name, calls, rpath), script.encode() + b"\0"
    if len(text) > _SCRIPT_BYTES:
        raise ValueError(f"the script of {name} is too long")
    start = binary.index(_PLACEHOLDER)
    return binary[:start] + text + binary[start + len(text) :]


@functools.cache
def library(answer: int) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "answer.c")
        source.write_text(f"void *answer(void *unused) {{ return (void *){answer}; }}")
        return _compile(source, Path(scratch), f"-Wl,-soname,{LIBRARY}")


@functools.cache
def _compiled_module(name: str, calls: str, rpath: str) -> bytes:
    flags = [f"-I{sysconfig.get_path('include')}", "-DPy_LIMITED_API=0x03080000"]
    flags += [f'-DNAME="{name}"', f"-DENTRY=PyInit_{name}"]
    with tempfile.TemporaryDirectory() as scratch:
        if calls:
            flags.append(f"-DEXTERNAL={calls}")
        if calls == "answer":
            Path(scratch, LIBRARY).write_bytes(library(0))
            flags.append(f"{scratch}/{LIBRARY}")
        if rpath:
            flags.append(f"-Wl,-rpath,{rpath}")
        return _compile(Path(__file__).with_name("module.c"), Path(scratch), *flags)


def _compile(source: Path, scratch: Path, *flags: str) -> bytes:
    subprocess.run(["cc", "-shared", "-fPIC", "-s", source, *flags, "-o", scratch / "output"], check=True)
    return (scratch / "output").read_bytes()
