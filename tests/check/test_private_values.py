"""What may be a secret reaches no report."""

import os
import sys

import pytest

from coimport.support.arguments import PublicCommand
from helpers.native import check, package
from helpers.tools import coimport, write_files

SECRET = "hunter2xyz"


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("python app.py --token S --db=S -pS S", "python app.py --token ... --db=... -p... ..."),
        ("/opt/env/bin/python -X dev -m app S", "python -X dev -m app ..."),
        ("env TOKEN=S python3.12 app.py -v", "env ... python3.12 app.py -v"),
        ("python -mapp --token S", "python -mapp --token ..."),
        ("python -um app S", "python -um app ..."),
        ("python - S", "python - ..."),
        ("python -Wignore -uc S S", "python -Wignore -uc ... ..."),
        ("python -cS S", "python -c... ..."),
        ("serve --password python S", "serve --password ... ..."),
    ],
)
def test_only_the_program_and_the_names_of_its_options_are_shown(command, shown):
    assert " ".join(PublicCommand.of(command.split()).words) == shown


def test_why_saves_no_value_of_an_argument(tmp_path):
    write_files(tmp_path, {"app.py": "import sys\nraise ValueError(f'cannot connect with {sys.argv[2:]}')"})
    command = [sys.executable, "app.py", "--token", SECRET, "--db", f"postgresql://me:{SECRET}@host/x"]
    ran = coimport("why", "--json", "result.json", "--", *command, cwd=tmp_path, with_json=False)
    saved = (tmp_path / "result.json").read_text()
    assert ran.code == 1
    assert "--token ... --db ..." in saved
    assert SECRET not in saved


@pytest.mark.parametrize(
    "command",
    [
        ["env", f"TOKEN={SECRET}", sys.executable, "app.py"],
        ["sh", "-c", f"TOKEN={SECRET} '{sys.executable}' app.py"],
        ["sh", "-ec", f"'{sys.executable}' app.py --token {SECRET}; exit"],
        [sys.executable, "-c", f"token = '{SECRET}'\nraise ValueError"],
    ],
)
def test_why_saves_no_value_from_inside_an_argument(command, tmp_path):
    write_files(tmp_path, {"app.py": "import os, sys\nraise ValueError(os.getenv('TOKEN'), sys.argv)"})
    ran = coimport("why", "--once", "--json", "result.json", "--", *command, cwd=tmp_path, with_json=False)
    assert ran.code == 1
    assert SECRET not in (tmp_path / "result.json").read_text()


def test_no_report_has_the_value_of_a_changed_variable(tmp_path):
    setter = package(tmp_path, "alpha", "os.environ['CONNECTION'] = os.environ['CONNECTION'].replace('db', 'other')")
    victim = package(tmp_path, "beta", "if 'other' in os.environ['CONNECTION']: os.abort()")
    variables = os.environ | {"CONNECTION": f"Server=db;User=me;Password={SECRET}"}
    ran = check(setter, victim, "--fix", tmp_path / "fixes", env=variables)
    assert ran.rules == ["process-state-changed"]
    written = [path.read_text() for path in (tmp_path / "fixes").iterdir() if path.suffix in (".md", ".py", ".txt")]
    assert written
    assert SECRET not in " ".join([ran.text, str(ran.result), *written])
