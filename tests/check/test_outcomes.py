"""Each way in which a process can end is told from the others, and rude packages change nothing."""

import subprocess
import sys
import time
from pathlib import Path

import pytest

from coimport.install.environments import provide_environment
from coimport.install.interpreters import find_interpreter
from coimport.model.attempts import Status
from coimport.model.scenarios import Command, Scenario
from coimport.model.targets import Platform
from coimport.probe.prober import Prober
from helpers.native import HERE, MODULE, PYTHON_H, TAGS, check, library, package, scripted_modules
from helpers.tools import coimport, linux_only, posix_only, require
from helpers.wheels import make_wheel


def status_of(ran):
    return ran.result["scenarios"][0]["status"]


@posix_only
@pytest.mark.parametrize(
    ("code", "status", "detail"),
    [
        ("raise ValueError('no')", "exception", "ValueError: no"),
        ("ctypes.string_at(8)", "crash", "SIGSEGV"),
        ("os.kill(os.getpid(), 9)", "crash", "SIGKILL"),
        ("os._exit(0)", "early-exit", "exit code 0"),
        ("sys.exit(0)", "early-exit", "SystemExit"),
        ("if child := os.fork():\n    os.waitpid(child, 0)\n    os._exit(0)", "early-exit", "exit code 0"),
        ("import time; time.sleep(600)", "hang", "still running"),
    ],
)
def test_a_failed_import_fails_alone(tmp_path, code, status, detail):
    ran = check(package(tmp_path, "alpha", code), "--timeout=3" if status == "hang" else "--timeout=60")
    assert (ran.code, ran.first["rule"], ran.first["phase"], status_of(ran)) == (1, "fails-alone", "import", status)
    assert detail in ran.result["scenarios"][0]["detail"]
    assert ran.first["culprits"][0]["distribution"] == "alpha"


@linux_only
def test_windows_exit_codes_keep_all_32_bits(tmp_path):
    code = "ctypes.windll.kernel32.TerminateProcess(ctypes.c_void_p(-1), ctypes.c_uint(0xC0000100))"
    ran = check(package(tmp_path, "alpha", code), platform="windows")
    assert (ran.code, status_of(ran), ran.result["depth"]) == (1, "crash", "wine")
    assert "0xC0000100" in ran.text


@linux_only
def test_a_gap_in_wine_is_incomplete(tmp_path):
    code = "ctypes.CDLL('ntdll').CsrAllocateCaptureBuffer()"
    ran = check(package(tmp_path, "alpha", code), platform="windows")
    assert (ran.code, ran.rules) == (3, [])
    assert "Wine does not implement" in ran.text


ASKS_FOR_A_CLASS = """
base, name, text = ctypes.CDLL("combase"), ctypes.c_void_p(), "Windows.Absent.Device"
base.WindowsCreateString(text, len(text), ctypes.byref(name))
base.RoGetActivationFactory(name, bytes(16), ctypes.byref(ctypes.c_void_p()))
"""


@linux_only
@pytest.mark.parametrize(("then", "code"), [("", 0), ("os._exit(9)", 3), ("os._exit(-0x3FFFFFFB)", 1)])
def test_a_class_that_wine_lacks_excuses_an_exit_but_no_access_violation(tmp_path, then, code):
    ran = check(package(tmp_path, "alpha", ASKS_FOR_A_CLASS + then), platform="windows")
    assert (ran.code, "Windows.Absent.Device" in ran.text) == (code, code == 3)


RUDE = """
sys.stdin.read()
os.write(1, b"\\xff\\xfe not UTF-8 \\x00")
os.chdir("/")
exec("import atexit, os; del atexit, os", vars(sys.modules["__main__"]))
os.closerange(0, 1024)
"""


def test_a_rude_package_passes(tmp_path):
    assert check(package(tmp_path, "alpha", RUDE)).code == 0


@linux_only
def test_gigabytes_of_output_take_no_memory(tmp_path):
    noisy = package(tmp_path, "alpha", "block = b'x' * 2**20\nfor _ in range(700): os.write(1, block)")
    ran = coimport("check", noisy, "--import=alpha", memory=2**29)
    assert ran.code == 0
    assert len(ran.text) < 5000


def is_running(pid):
    stat = Path(f"/proc/{pid}/stat")
    try:
        return stat.read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@linux_only
@pytest.mark.parametrize("new_session", [False, True])
def test_a_child_left_running_is_killed(tmp_path, new_session):
    code = f"""
import subprocess
child = subprocess.Popen(["sleep", "600"], start_new_session={new_session})
open({str(tmp_path / "pids")!r}, "a").write(f"{{child.pid}} ")
"""
    assert check(package(tmp_path, "alpha", code)).code == 0
    pids = (tmp_path / "pids").read_text().split()
    for _ in range(100):
        if any(map(is_running, pids)):
            time.sleep(0.1)
    assert pids
    assert not any(map(is_running, pids))


@linux_only
def test_the_probe_loads_nothing_that_could_hide_a_fault(tmp_path):
    # Debian's Python itself links to libz.
    bare = subprocess.check_output([sys.executable, "-I", "-c", "print(open('/proc/self/maps').read())"], text=True)
    unwanted = [name for name in ("libstdc++", "libgcc_s", "libssl", "libz.") if name not in bare]
    code = f"""
maps = open("/proc/self/maps").read()
assert not [name for name in {unwanted} if name in maps], maps
assert not os.environ.keys() & ["LD_PRELOAD", "KMP_DUPLICATE_LIB_OK", "MallocScribble"]
"""
    ran = check(package(tmp_path, "alpha", code), env={"KMP_DUPLICATE_LIB_OK": "TRUE", "MallocScribble": "1"})
    assert ran.code == 0, ran.text


def test_one_failure_among_repeats_fails_with_its_rate(tmp_path):
    code = f"""
with open({str(tmp_path / "count")!r}, "ab", buffering=0) as file:
    file.write(b".")
    if file.tell() == 5:
        os.abort()
"""
    ran = check(package(tmp_path, "alpha", code), "--import=alpha", "--repeat=8")
    assert ran.code == 1
    assert "1 of 8 runs" in ran.text


def test_a_clean_result_says_what_rate_it_could_have_missed(tmp_path):
    ran = check(package(tmp_path, "alpha"), "--repeat=10")
    assert ran.code == 0
    assert any("25.9%" in line for line in ran.result["not_tried"])


def test_a_module_that_runs_code_in_its_callers_globals_passes(tmp_path):
    source = """
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "alpha"};
PyMODINIT_FUNC PyInit_alpha() {
    PyObject *globals = PyEval_GetGlobals();
    PyRun_String("import atexit; del atexit", Py_file_input, globals, globals);
    return PyModule_Create(&definition);
}
"""
    module = library(tmp_path, "alpha", source, flags=PYTHON_H)
    assert check(make_wheel(tmp_path, "alpha", {f"alpha{MODULE}": module}, tag=TAGS[HERE])).code == 0


@linux_only
@pytest.mark.parametrize(("first", "fails"), [("print('a && b')", False), ("raise SystemExit(5)", True)])
def test_wine_does_not_hide_a_failure_early_in_a_test_command(tmp_path, first, fails):
    require("wine")
    environment = provide_environment(find_interpreter(Platform.WINDOWS, None), [])
    command = f'python -c "{first}" && python -c "print(1 + 1)"'
    ended = Prober(environment).run(Scenario((), command=Command(command)))
    assert ended.steps
    assert (ended.status is Status.PASS, ended.output.splitlines()) == (
        (False, []) if fails else (True, ["a && b", "2"])
    )


@linux_only
@pytest.mark.parametrize("env", [{}, {"COIMPORT_NO_RECORDER": "1"}], ids=["recorder", "no-recorder"])
def test_a_hang_in_a_wait_that_a_signal_ends_stays_in_its_phase(tmp_path, env):
    ran = check(package(tmp_path, "alpha", "ctypes.CDLL(None).poll(None, 0, -1)"), "--timeout=1", env=env)
    assert ran.rules == ["fails-alone"]
    assert ran.first["phase"] == "import"
    assert "alpha/__init__.py" in ran.first["python_stack"]


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["os.abort()", "__import__('atexit').register(os.abort)"], ids=["import", "exit"])
def test_a_crash_that_strikes_once_while_many_modules_are_tried(tmp_path, fault):
    seen = str(tmp_path / "seen")
    once = f"import os\nif not os.path.exists({seen!r}):\n    open({seen!r}, 'w')\n    {fault}"
    modules = {f"_m{number}": once if number == 3 else "" for number in range(7)}
    assert check(scripted_modules(tmp_path / "dist", "alpha", modules)).code == 1
