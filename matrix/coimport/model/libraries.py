"""Tells the libraries that wheels bring from those of the system and the interpreter."""

import re

_INTERPRETER = re.compile(r"(lib)?python[\d.]*t?(\.so.*|\.dylib|\.dll|\.exe)?", re.IGNORECASE)
_RUNTIME = re.compile(
    r"(libc|libm|libdl|libpthread|libgcc_s(_seh)?|libstdc\+\+|libc\+\+(abi)?|libwinpthread|libffi|ld-linux[\w-]*|"
    r"linux-vdso|ntdll|kernel32|kernelbase|ucrtbase|msvcrt|vcruntime140(_1)?|msvcp140(_\w+)?)[.-]",
    re.IGNORECASE,
)


def file_name(path: str) -> str:
    return path.rpartition("/")[2]


def is_system_library(path: str) -> bool:
    """Libraries that wheels installed are named relative to site-packages."""
    return not path or path.startswith(("/", "./", "linux-vdso")) or path[1:2] == ":"


def is_coimports_own(path: str) -> bool:
    """Say whether it is the recorder or the tracer, which coimport puts into the process."""
    return path.endswith(("coimport-recorder.so", "windows-x86_64.dll", "linux-x86_64.so", "linux-aarch64.so"))


def is_standard_module(path: str) -> bool:
    return is_system_library(path) and path.rpartition("/")[0].endswith(("/lib-dynload", "/DLLs"))


def is_interpreter(path: str) -> bool:
    return is_standard_module(path) or bool(_INTERPRETER.fullmatch(file_name(path)))


def is_runtime(path: str) -> bool:
    """C and C++ runtimes, wherever they came from. They are on every stack, so being on one proves nothing."""
    return bool(_RUNTIME.match(file_name(path))) or is_interpreter(path)


def is_plain_library(path: str) -> bool:
    """Tell a library that a process can load from a program, by its name."""
    return bool(re.search(r"\.(so(\.[\d.]+)?|dll|dylib)$", path, re.IGNORECASE))
