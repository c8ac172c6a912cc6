import pytest

from coimport.errors import UsageError
from coimport.install.items import read_items
from coimport.install.pip_settings import as_uv_variables, read_pip_settings
from helpers.wheels import make_wheel

REQUIREMENTS = """\
# pinned é
numpy==2.1.3 \\
    --hash=sha256:aa \\
    --hash=sha256:bb  # two wheels
-r "more/other file.txt"
--extra-index-url https://index.invalid/simple
pywin32 ; sys_platform == 'win32'
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_requirements_file_as_people_save_it(tmp_path, encoding, newline):
    wheel = make_wheel(tmp_path / "more", "alpha", {})
    (tmp_path / "more" / "other file.txt").write_text(f"./{wheel.name}\nscipy[test]>=1.15", encoding, newline=newline)
    (tmp_path / "all.txt").write_text(REQUIREMENTS, encoding, newline=newline)
    found = read_items([], [tmp_path / "all.txt"])
    assert [item.line for item in found.items] == [
        "numpy==2.1.3 --hash=sha256:aa --hash=sha256:bb",
        f"alpha @ {wheel.as_uri()}",
        "scipy[test]>=1.15",
        "pywin32 ; sys_platform == 'win32'",
    ]
    assert (found.wheels, found.options) == ([wheel], ("--extra-index-url https://index.invalid/simple",))


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("-r all.txt", "includes itself"),
        ("# nothing", "names no requirement"),
        ("a\n-e .", "line 2"),
        ("a b", "line 1"),
    ],
)
def test_a_bad_requirements_file(tmp_path, text, says):
    (tmp_path / "all.txt").write_text(text)
    with pytest.raises(UsageError, match=says):
        read_items([], [tmp_path / "all.txt"])


def test_pips_settings_reach_uv_unless_uv_has_its_own(tmp_path):
    (tmp_path / "pip.conf").write_text(
        "[global]\nindex-url = https://a.invalid\nproxy = http://proxy.invalid\ncert = /a.pem\n"
        "[install]\nindex_url = https://b.invalid\nextra-index-url =\n  https://c.invalid\n  file:///no/such/folder\n"
    )
    environ = {"PIP_CONFIG_FILE": str(tmp_path / "pip.conf"), "PIP_CERT": "/b.pem", "HTTP_PROXY": "http://own.invalid"}
    variables = as_uv_variables(read_pip_settings(environ), environ)
    assert variables["UV_INDEX_URL"] == "https://b.invalid"
    assert variables["UV_EXTRA_INDEX_URL"] == "https://c.invalid"
    assert (variables["SSL_CERT_FILE"], variables["HTTPS_PROXY"]) == ("/b.pem", "http://proxy.invalid")
    assert "HTTP_PROXY" not in variables
