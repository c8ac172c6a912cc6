"""Installs coimport for Windows Python, and runs pytest there under Wine. Arguments go to pytest.

Tests that compile are skipped, unless COIMPORT_MSVC names your own MSVC.
"""

import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from uv import find_uv_bin

from coimport.build import msvc
from coimport.hosts.wine import windows_path, wine_command, wine_environment
from coimport.install.environments import provide_environment
from coimport.install.interpreters import find_interpreter
from coimport.model.environments import Environment
from coimport.model.targets import Platform

REPOSITORY = Path(__file__).resolve().parents[1]
# Processes, paths and text are where Windows differs. `tests` as the argument runs all that need no compiler.
USUAL = ["tests/machine", "tests/report", "tests/gate/test_compatibility.py", "tests/install/test_own_files.py"]
# Programs written in Rust, uv among them, need this one function from a DLL that Wine 8 lacks.
RANDOM_NUMBERS = """
__declspec(dllimport) unsigned char SystemFunction036(void *, unsigned long);
__declspec(dllexport) int ProcessPrng(void *to, unsigned long long size) { return SystemFunction036(to, size); }
"""


def install(scratch: Path) -> Environment:
    subprocess.run([find_uv_bin(), "build", "--quiet", "--wheel", "--out-dir", scratch, REPOSITORY], check=True)
    tools = tomllib.loads((REPOSITORY / "pyproject.toml").read_text("utf-8"))["dependency-groups"]["test"]
    wheel = f"coimport[cibuildwheel] @ {next(scratch.glob('*.whl')).as_uri()}"
    return provide_environment(find_interpreter(Platform.WINDOWS, "3.11"), [wheel, *tools])


def variables_for(environment: Environment, scratch: Path) -> dict[str, str]:
    compiler = ["x86_64-w64-mingw32-gcc-posix", "-shared", "-xc", "-", "-o", scratch / "bcryptprimitives.dll"]
    subprocess.run(compiler, input=RANDOM_NUMBERS, text=True, check=True)
    # An extension module's DLLs are not looked for on the path.
    (scratch / "sitecustomize.py").write_text("import os; os.add_dll_directory(os.path.dirname(__file__))")
    libraries = environment.interpreter.executable.parent / "Library" / "bin"
    folders, compiler_variables = [scratch, libraries], {}
    if msvc.FOLDER_VARIABLE in os.environ:  # as in a developer prompt
        copy = msvc.find_copy()
        folders += copy.programs
        compiler_variables = copy.variables() | {"VSCMD_ARG_TGT_ARCH": "x64"}
    return (
        wine_environment()
        | compiler_variables
        | {
            "WINEPATH": ";".join(map(windows_path, folders)),
            "PYTHONPATH": windows_path(scratch),
            "COIMPORT_CACHE": windows_path(scratch / "cache"),
            "UV_CACHE_DIR": windows_path(scratch / "uv"),
            "COIMPORT_TESTS_NO_SKIP": "",  # there is no git on this side
        }
    )


def run_pytest(environment: Environment, variables: dict[str, str], arguments: list[str]) -> int:
    """Python under Wine dies if a standard handle is a file, so all are pipes."""
    command = wine_command(environment.python, "-m", "pytest", "-p", "no:cacheprovider", *arguments)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=REPOSITORY, env=variables, **pipes) as process:
        while chunk := process.stdout.read1():
            sys.stdout.buffer.write(chunk)
            sys.stdout.flush()
    return process.returncode


def main(arguments: list[str]) -> int:
    with tempfile.TemporaryDirectory(prefix="coimport-") as folder:
        environment = install(Path(folder))
        variables = variables_for(environment, Path(folder))
        runs = [arguments] if arguments else [["--collect-only", "-qq", "tests", "regression"], ["-q", "-n2", *USUAL]]
        return next(filter(None, (run_pytest(environment, variables, each) for each in runs)), 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
