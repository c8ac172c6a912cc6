"""The first run of `coimport why` is the user's own run."""

import os
import subprocess
import sys
import time

import pytest

from coimport.hosts.piped_input import MOST_KEPT

WHY = [sys.executable, "-m", "coimport", "why"]
COUNTS_INPUT = """
import sys
size = 0
while chunk := sys.stdin.buffer.read(2**20):
    size += len(chunk)
print(size, file=open("sizes", "a"))
sys.exit(1)
"""
JOB = """
import os, subprocess, sys, time
while not os.path.exists("go"):
    time.sleep(0.05)
print("still here", file=sys.stderr, flush=True)
subprocess.run(["true"])
"""


def on_a_terminal(words, folder, typed):
    """Runs it with a terminal of its own, and types once the command has made the file `ready`."""
    keyboard, terminal = os.openpty()
    take_terminal = ["setsid", "--ctty", "--wait"]
    process = subprocess.Popen([*take_terminal, *words], cwd=folder, stdin=terminal, stdout=terminal, stderr=terminal)
    os.close(terminal)
    while not (folder / "ready").exists() and process.poll() is None:
        time.sleep(0.05)
    os.write(keyboard, typed)
    shown = b""
    try:
        while chunk := os.read(keyboard, 4096):
            shown += chunk
    except OSError:
        os.close(keyboard)
    return process.wait(), shown.decode()


@pytest.mark.parametrize("own_session", [False, True])
def test_a_background_job_outlives_coimport_and_can_still_write(tmp_path, own_session):
    source = (
        f"import subprocess, sys\nsubprocess.Popen([sys.executable, '-c', {JOB!r}], start_new_session={own_session})"
    )
    words = [*WHY, "--", sys.executable, "-c", source]
    with subprocess.Popen(words, cwd=tmp_path, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        code = process.wait()
        (tmp_path / "go").touch()
        assert process.stderr.read() == "still here\n"
    assert code == 0


def test_a_password_prompt_reads_the_terminal(tmp_path):
    source = "import os\ntty = open('/dev/tty')\nopen('ready', 'w')\nassert tty.readline() == 'secret\\n'\n"
    source += "assert os.isatty(2)"
    code, shown = on_a_terminal([*WHY, "--once", "--", sys.executable, "-c", source], tmp_path, b"secret\n")
    assert code == 0, shown


def test_ctrl_c_reaches_the_program_and_the_report_says_where_it_was(tmp_path):
    source = "import time\ntry:\n    open('ready', 'w'), time.sleep(600)\nfinally:\n    open('tidied', 'w')"
    _, shown = on_a_terminal([*WHY, "--", sys.executable, "-c", source], tmp_path, b"\x03")
    report = shown.partition("command-failed")[2]
    assert (tmp_path / "tidied").exists()
    assert "interrupted" in report, shown
    assert "line 3" in report, shown


def test_a_program_that_raised_may_take_its_time_to_save_at_exit(tmp_path):
    source = """
import os, time
class Work:
    def __del__(self, sleep=time.sleep, mkdir=os.mkdir):
        sleep(13)
        mkdir("saved")
work = Work()
raise ValueError
"""
    subprocess.run([*WHY, "--once", "--", sys.executable, "-c", source], cwd=tmp_path, stdin=subprocess.DEVNULL)
    assert (tmp_path / "saved").exists()


@pytest.mark.slow
def test_an_exit_that_keeps_working_is_given_more_than_a_minute(tmp_path):
    source = """
import os, time
class Work:
    def __del__(self, clock=time.monotonic, sleep=time.sleep, mkdir=os.mkdir):
        end = clock() + 65
        while clock() < end:
            sum(range(10**6))
            sleep(0.5)
        mkdir("saved")
work = Work()
"""
    ran = subprocess.run([*WHY, "--once", "--", sys.executable, "-c", source], cwd=tmp_path, stdin=subprocess.DEVNULL)
    assert ran.returncode == 0
    assert (tmp_path / "saved").exists()


def test_a_descriptor_from_the_shell_is_passed_on():
    line = '"$@" -- "$1" -c "import sys; assert open(sys.argv[1]).read(2) == chr(104) * 2" <(echo hh)'
    assert subprocess.run(["bash", "-c", line, "bash", *WHY, "--once"], stdin=subprocess.DEVNULL).returncode == 0


def test_a_deadline_ends_the_whole_command(tmp_path):
    line = f"sleep 600 & '{sys.executable}' -c 'import time; time.sleep(600)'"
    words = [*WHY, "--once", "--timeout=2", "--", "sh", "-c", line]
    done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, timeout=300)  # `sleep` holds the pipe
    assert done.returncode != 0


def piped(size, folder, *flags):
    """Runs with too little memory to hold the input."""
    zeros = subprocess.Popen(["head", "-c", str(size), "/dev/zero"], stdout=subprocess.PIPE)
    words = ["prlimit", f"--data={MOST_KEPT}", *flags, "--", sys.executable, "-c", COUNTS_INPUT]
    with zeros:
        done = subprocess.run(words, cwd=folder, stdin=zeros.stdout, capture_output=True, text=True, timeout=300)
    return " ".join((done.stdout + done.stderr).split()), (folder / "sizes").read_text().split()


def test_every_run_gets_the_same_piped_input(tmp_path):
    _, sizes = piped(3_000_000, tmp_path, *WHY)
    assert len(sizes) > 1
    assert set(sizes) == {"3000000"}


def test_input_past_the_limit_is_passed_on_and_the_command_is_not_run_again(tmp_path):
    text, sizes = piped(MOST_KEPT + 1, tmp_path, *WHY)
    assert sizes == [str(MOST_KEPT + 1)]
    assert "256 MiB" in text


def test_once_keeps_no_input(tmp_path):
    text, sizes = piped(2 * MOST_KEPT, tmp_path, "--fsize=1000000", *WHY, "--once")
    assert sizes == [str(2 * MOST_KEPT)]
    assert "256 MiB" not in text
