"""The project's sessions. `nox` alone runs the main job."""

import os

import nox

nox.needs_version = ">=2025.5"
nox.options.default_venv_backend = "uv|virtualenv"
nox.options.reuse_venv = "yes"
nox.options.error_on_missing_interpreters = True

PROJECT = nox.project.load_toml("pyproject.toml")


def install(session: nox.Session, extras: str, *groups: str) -> None:
    """This checkout, or in a release the very wheel that is to be published."""
    tools = nox.project.dependency_groups(PROJECT, *groups)
    if wheel := os.environ.get("COIMPORT_WHEEL"):
        session.install("--force-reinstall", f"{wheel}[{extras}]", *tools)
    else:
        session.install("--editable", f".[{extras}]", *tools)


@nox.session
def matrix(session: nox.Session) -> None:
    """Build the fixtures, and test them beside ONNX Runtime and TensorRT. Options go to `coimport run`."""
    install(session, "cross,cibuildwheel")
    session.run("coimport", "run", *session.posargs)


@nox.session(default=False)
def build(session: nox.Session) -> None:
    """Build coimport's own sdist and wheel into dist/."""
    session.install("uv")
    session.run("uv", "build", *session.posargs)


@nox.session(default=False)
def tests(session: nox.Session) -> None:
    """Run the tests. Options go to pytest."""
    install(session, "all", "test")
    session.run("pytest", "--numprocesses=auto", "--dist=loadgroup", *session.posargs)


@nox.session(default=False, name="tests-wine")
def tests_wine(session: nox.Session) -> None:
    """Run tests on Windows Python, under Wine. Options go to pytest: `-- tests` takes all that need no compiler."""
    install(session, "cross")
    session.run("python", "tools/tests_under_wine.py", *session.posargs)


@nox.session(default=False)
def regression(session: nox.Session) -> None:
    """Check published wheels with known faults. `-- -m quick` takes the ones that CI does."""
    install(session, "cross", "test")
    session.run("pytest", "regression", *session.posargs)


@nox.session(default=False)
def lint(session: nox.Session) -> None:
    """Run ruff, mypy, import-linter and zizmor."""
    install(session, "all", "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports")
    session.run("zizmor", "--offline", "--quiet", ".github")


@nox.session(default=False)
def bench(session: nox.Session) -> None:
    """Measure the speed targets. Names of rows select them."""
    install(session, "cross,nox", "bench")
    session.run("python", "-m", "benchmarks", *session.posargs)


@nox.session(default=False)
def escapes(session: nox.Session) -> None:
    """Count the generated faulty releases that pass, and the healthy ones that do not. Try `-- --help`."""
    install(session, "cross")
    session.run("python", "-m", "escapes", *session.posargs)


@nox.session(default=False)
def fuzz(session: nox.Session) -> None:
    """Fuzz one parser: `-- TARGET CORPUS_FOLDER -max_total_time=60`."""
    install(session, "cross", "fuzz")
    session.run("python", "fuzz/run.py", *session.posargs)


@nox.session(default=False)
def docs(session: nox.Session) -> None:
    """Write the reference pages that are made from the code."""
    install(session, "cross")
    session.run("python", "tools/write_reference.py")


@nox.session(default=False)
def recorders(session: nox.Session) -> None:
    """Compile the probe's recorders. `-- --check` only compares them with the committed files."""
    session.install(*nox.project.dependency_groups(PROJECT, "recorders"))
    session.run("python", "tools/build_recorders.py", *session.posargs)
