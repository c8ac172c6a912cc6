"""Compiles the probe's recorders, which are committed so that `coimport check` needs no compiler.

With --check it changes nothing, and fails unless the committed files are exactly what their sources compile to.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / "matrix" / "coimport" / "probe" / "recorder"
COMMON = ("-shared", "-O1", "-s", "-Wall", "-Wextra", "-Werror", "-fvisibility=hidden", "-fno-stack-protector")
LINUX = ("linux.c", "-fasynchronous-unwind-tables", "-Wl,-z,now", "-ldl")
WINDOWS = ("windows.c", "-nostdlib", "-fno-builtin", "-mno-stack-arg-probe", "-lkernel32")


def compile_recorders(out: Path) -> list[Path]:
    import ziglang

    headers = Path(ziglang.__file__).with_name("lib") / "libc" / "include" / "any-windows-any"
    recipes = {
        "linux-x86_64.so": ("-target", "x86_64-linux-gnu.2.17", *LINUX),
        "linux-aarch64.so": ("-target", "aarch64-linux-gnu.2.17", *LINUX),
        "windows-x86_64.dll": ("-target", "x86_64-windows-gnu", "-isystem", str(headers), *WINDOWS),
    }
    for name, arguments in recipes.items():
        command = [sys.executable, "-m", "ziglang", "cc", *COMMON, *arguments, "-o", str(out / name)]
        subprocess.run(command, cwd=FOLDER, check=True)
    return [out / name for name in recipes]


def main(check: bool) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        for built in compile_recorders(Path(scratch)):
            committed = FOLDER / built.name
            if not check:
                committed.write_bytes(built.read_bytes())
            elif committed.read_bytes() != built.read_bytes():
                print(f"{committed.name} is not what its source compiles to. Run: nox -s recorders")
                return 1
    return 0


if __name__ == "__main__":
    sys.exit(main("--check" in sys.argv))
