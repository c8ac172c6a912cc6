"""Cached environments, keyed by the exact wheels in them."""

from collections.abc import Sequence
from pathlib import Path

from coimport.errors import IncompleteError, NoWheelError
from coimport.hosts.foreign_python import complete_environment
from coimport.install.records import matches_records
from coimport.install.requirements import Requirements
from coimport.install.resolve import requirements_file, resolve_files, target_arguments
from coimport.install.uv import TARGET_VARIABLES, run_uv, uv_error
from coimport.model.environments import Environment, Interpreter
from coimport.model.targets import Platform, Target, host_target
from coimport.support import cache, progress
from coimport.support.files import digest_of
from coimport.support.secrets import without_secrets
from coimport.support.words import some


def provide_environment(interpreter: Interpreter, requirements: Requirements | Sequence[str]) -> Environment:
    """A virtual environment. Each string is a line of a requirements file, or a wheel's absolute path."""
    target, wanted = interpreter.target, Requirements.of(requirements)
    try:
        pins = resolve_files(wanted, target)
    except NoWheelError as error:  # some small pure-Python dependencies have never published a wheel
        try:
            pins = resolve_files(wanted, target, wheels_only=False)
        except IncompleteError:
            raise error from None

    def fill(root: Path) -> None:
        environment = _layout(interpreter, root)
        site = environment.site_dirs[0]
        if target.platform is not host_target().platform:  # uv cannot run that interpreter
            _install(pins, site, ["--target", str(site), *target_arguments(target)])
            complete_environment(environment)
            return
        made = run_uv("venv", "--quiet", "--no-project", "--allow-existing", "--python", interpreter.executable, root)
        if made.returncode:
            raise uv_error(made, f"make an environment for {interpreter.executable}")
        _install(pins, site, ["--python", str(environment.python)])

    key = digest_of(interpreter, interpreter.executable.stat().st_size, _identities(pins))
    return _layout(interpreter, cache.entry("environments", key[:20], fill))


def provide_site(target: Target, requirements: Requirements | Sequence[str]) -> Path:
    """The wheels unpacked for any target, to be read and never run."""
    pins = resolve_files(Requirements.of(requirements), target)

    def fill(root: Path) -> None:
        _install(pins, root / "site", ["--target", str(root / "site"), *target_arguments(target)])

    return cache.entry("environments", digest_of(target, _identities(pins))[:20], fill) / "site"


def _identities(pins: Requirements) -> list[object]:
    """The same bytes are the same package, wherever they lie."""
    return [(pin.name, pin.hashes or pin.text) for pin in pins.items]


def _install(pins: Requirements, site: Path, where: Sequence[str]) -> None:
    site.mkdir(parents=True, exist_ok=True)
    if not pins.items:
        return
    names = some(pin.name for pin in pins.items)
    progress.announce(f"installing {names}")
    refreshed = [f"--refresh-package={pin.name}" for pin in pins.items if pin.url]
    # Installed files are hard links into uv's cache, so damage to either is damage to both.
    for extra in (refreshed, ["--no-cache", "--reinstall"]):
        with requirements_file(pins) as file:
            finished = run_uv(
                "pip", "install", "--quiet", "--no-deps", "-r", file, *where, *extra, env=TARGET_VARIABLES
            )
        if finished.returncode and extra is refreshed and "Hash mismatch" in finished.output:
            continue  # uv's cache may hold an earlier file of that name
        if finished.returncode:
            raise uv_error(finished, f"install {names}")
        if matches_records(site):
            break
    for origin in site.glob("*.dist-info/direct_url.json"):
        if (text := origin.read_text("utf-8")) != without_secrets(text):
            origin.write_text(without_secrets(text), "utf-8")


def _layout(interpreter: Interpreter, root: Path) -> Environment:
    target = interpreter.target
    if target.platform is Platform.WINDOWS:
        scripts = root / "Scripts"
        return Environment(interpreter, root, scripts / "python.exe", (root / "Lib" / "site-packages",), scripts)
    site = root / "lib" / f"python{target.python}{target.abi_flags}" / "site-packages"
    return Environment(interpreter, root, root / "bin" / "python", (site,), root / "bin")
