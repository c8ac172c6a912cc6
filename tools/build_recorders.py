"""Compiles the probe's recorders and its tracer, which are committed so that `coimport check` needs no compiler.

With --check it changes nothing, and fails unless the committed files are exactly what their sources compile to.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / "matrix" / "coimport" / "probe"
COMMON = ("-shared", "-O2", "-s", "-Wall", "-Wextra", "-Werror", "-fvisibility=hidden", "-fno-stack-protector")
LINUX_FLAGS = ("-fasynchronous-unwind-tables", "-Wl,-z,now", "-ldl")
LINUX = ("linux.c", "linux_closing.c", "linux_opening.c", "linux_endings.c", "linux_guard.c", "guard.c", *LINUX_FLAGS)
TRACER = ("linux.c", *LINUX_FLAGS)
WINDOWS_SOURCES = ("windows.c", "windows_guard.c", "guard.c")
WINDOWS = (*WINDOWS_SOURCES, "-nostdlib", "-fno-builtin", "-mno-stack-arg-probe", "-lkernel32")


def compile_recorders(out: Path) -> list[Path]:
    import ziglang

    headers = Path(ziglang.__file__).with_name("lib") / "libc" / "include" / "any-windows-any"
    recipes = {
        "recorder/linux-x86_64.so": ("-target", "x86_64-linux-gnu.2.17", *LINUX),
        "recorder/linux-aarch64.so": ("-target", "aarch64-linux-gnu.2.17", *LINUX),
        "recorder/windows-x86_64.dll": ("-target", "x86_64-windows-gnu", "-isystem", str(headers), *WINDOWS),
        "tracer/tracer-linux-x86_64.so": ("-target", "x86_64-linux-gnu.2.17", *TRACER),
        "tracer/tracer-linux-aarch64.so": ("-target", "aarch64-linux-gnu.2.17", *TRACER),
    }
    for name, arguments in recipes.items():
        (out / name).parent.mkdir(exist_ok=True)
        command = [sys.executable, "-m", "ziglang", "cc", *COMMON, *arguments, "-o", str(out / name)]
        subprocess.run(command, cwd=(FOLDER / name).parent, check=True)
    return [out / name for name in recipes]


def main(check: bool) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        for built in compile_recorders(Path(scratch)):
            committed = FOLDER / built.relative_to(scratch)
            if not check:
                committed.write_bytes(built.read_bytes())
            elif committed.read_bytes() != built.read_bytes():
                print(f"{committed.name} is not what its source compiles to. Run: nox -s recorders")
                return 1
    return 0


if __name__ == "__main__":
    sys.exit(main("--check" in sys.argv))
