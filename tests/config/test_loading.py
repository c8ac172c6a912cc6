import pytest

from coimport.config.load import load_project
from coimport.errors import UsageError
from coimport.model.config import Config, Scope
from helpers.adopters import configured
from helpers.tools import coimport, write_files


def test_an_empty_table_gives_the_defaults(tmp_path):
    project = configured(tmp_path)
    assert (project.root, project.file, project.config) == (tmp_path, tmp_path / "pyproject.toml", Config())


def test_both_files_take_the_same_keys(tmp_path):
    table = 'pythons = ["3.12"]\nisolation.scope = "wheel"\ntimeout = 5\n'
    own = load_project(write_files(tmp_path / "own", {"coimport.toml": table})).config
    assert own == configured(tmp_path / "shared", table).config
    assert (own.pythons, own.isolation.scope, own.timeout) == (("3.12",), Scope.WHEEL, 5.0)


def test_a_module_name_needs_no_quotes(tmp_path):
    write_files(tmp_path, {"smoke.py": ""})
    assert configured(tmp_path, 'exercises.pkg._core = "smoke.py"').config.exercises == {"pkg._core": "smoke.py"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_as_windows_saves_them(tmp_path, encoding):
    (tmp_path / "coimport.toml").write_bytes('test-command = "pytest é"\r\nrepeat = 2\r\n'.encode(encoding))
    assert load_project(tmp_path).config == Config(test_command="pytest é", repeat=2)


def test_a_config_is_found_from_a_subfolder_but_not_from_another_project(tmp_path):
    configured(tmp_path)
    write_files(tmp_path, {"src/a.c": "", "inner/pyproject.toml": ""})
    assert load_project(tmp_path / "src").root == tmp_path
    assert load_project(tmp_path / "inner", required=False).file is None
    with pytest.raises(UsageError, match=r"no \[tool.coimport\]"):
        load_project(tmp_path / "inner")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"coimport.toml": "repeat = 2", "pyproject.toml": "[tool.coimport]\nrepeat = 3"}, "Keep one of them"),
        ({"pyproject.toml": "[tool.coimprot]"}, "Did you mean [tool.coimport]?"),
        ({"pyproject.toml": "[[tool.coimport]]"}, "single brackets"),
        ({"coimport.toml": "repeat = 1\ntimeout =\xa02"}, r"'timeout =\xa02'"),
        ({"coimport.toml": "peers = " + "[" * 5000}, "not valid TOML"),
        ({"coimport.toml": "\0\0\1"}, "not a text file"),
    ],
)
def test_a_file_that_cannot_be_used(tmp_path, files, expected):
    with pytest.raises(UsageError) as caught:
        load_project(write_files(tmp_path, files))
    assert expected in caught.value.message + caught.value.hint


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("test_command = 'x'", "unknown key; did you mean 'test-command'?"),
        ("groups = []", "It belongs in the 'isolation' table"),
        ("policy.peers = ['a']", "It is a top-level key"),
        ("pythons = [3.10]", "Put it in quotes"),
        ("pythons = '3.12'", "Put it in brackets"),
        ("pythons = ['3.7']", "not a CPython version"),
        ("pythons = ['3.99']", "not a CPython version"),
        ("pythons = ['3.12t']", 'or "3.13t" for a free-threaded build'),
        ("abi3 = '3.13t'", "not a CPython version"),
        ("zzz = 1", "use one of subjects, builds, pythons"),
        ("builds = 'all'", "use one of cibuildwheel"),
        ("peer-versions = 2", "must be one of newest, ends, minors"),
        ("peers = ['a==1', 'a==2']", 'or set peer-versions = "newest"'),
        ("peers = ['a==1', 'a>2']\npeer-versions = 'ends'", "a is listed 2 times"),
        ("alternatives = [['a']]", "two or more modules"),
        ("alternatives = [['a', 'b'], ['b', 'c']]", "b is listed 2 times"),
        ("alternatives = [['a', 'b/c.so']]", "not an import name"),
        ("excused = {'pkg/a.so' = 'needs a GPU'}", "not an import name or a glob"),
        ("excused.pkg._cuda = ''", "must be some text"),
        ("abi3 = 'cp311'", "not a CPython version"),
        ("platforms = []", "the list is empty"),
        ("archs.linux = []", "the list is empty"),
        ("archs.linus = ['x86_64']", "did you mean 'linux'?"),
        ("archs.linux = ['x86-64']", "did you mean 'x86_64'?"),
        ("toolchains.linux = ['msvc']", "msvc does not build for linux"),
        ("builder = 'cibuildwhel'", "did you mean 'cibuildwheel'?"),
        ("repeat = 0", "a whole number above 0"),
        ("repeat = true", "not true"),
        ("timeout = nan", "a number above 0"),
        ("endings = ['abrupt']", "unknown value 'abrupt'"),
        ("peers = ['scipy>>1']", "is not a requirement"),
        ("""peers = ['a; os_name ~= "x"']""", "is not a requirement"),
        ("""peers = ['a; "x" in extras']""", "is not a requirement"),
        ("peers = ['Foo_bar', 'foo-bar>1']", "foo-bar is listed 2 times"),
        ("peers = ['a-1-py3-none-any.whl']", "there is no file"),
        ("test-requires = ['-r x']", "is not a requirement"),
        ("absent.onnxruntim = ['*']", "did you mean 'onnxruntime'?"),
        ("exercises.pkg = 'gone.py'", "there is no file 'gone.py'"),
        ("subjects = ['gone']", "there is no folder 'gone'"),
        ("isolation.groups = [['a', 'b'], ['b', 'c']]", "b is in 2 groups"),
        ("isolation = {groups = [['a', 'b']], keep = ['a']}", "both in a group and in keep"),
        ("isolation.keep = ['pkg/core.so']", "not an import name"),
        ("contracts = ['nonsense']", "unknown contract 'nonsense'"),
        ("waivers = [{rule = 'peer-absent', culprit = 'a'}]", "reason is missing"),
        ("waivers = [{rule = 'peer-absent', culprit = 'a', reason = ' '}]", "must be some text"),
        ("waivers = [{rule = 'peer-absant', culprit = 'a', reason = 'b'}]", "did you mean 'peer-absent'?"),
        ("waivers = {rule = 'a'}", "double brackets"),
        ("controls = [{name = 'c', project = '.', rule = 'peer-absent', beside = ['torch']}]", "unknown peer 'torch'"),
        ("controls = [{name = 'c', project = '.', rule = 'own-id', requires = ['-r x']}]", "is not a requirement"),
        (
            "controls = [{name = 'c', project = '.', rule = 'own-id', requires = ['x'], beside = ['onnxruntime']}]",
            "takes the place of the peers",
        ),
    ],
)
def test_each_problem_is_explained(tmp_path, table, expected):
    with pytest.raises(UsageError) as caught:
        configured(tmp_path, table)
    assert "has 1 problem:" in caught.value.message
    assert expected in caught.value.message


def test_a_python_that_the_project_does_not_support(tmp_path):
    with pytest.raises(UsageError, match=r"requires Python >=3\.12, not 3\.11"):
        configured(tmp_path, 'pythons = ["3.11", "3.12"]', '[project]\nrequires-python = ">=3.12"')


def test_all_problems_come_at_once_with_exit_code_2(tmp_path):
    write_files(tmp_path, {"coimport.toml": "pyhtons = []\nplatforms = ['windoze']\npeers = ['a b']\nrepeat = 'x'"})
    ran = coimport("plan", cwd=tmp_path)
    assert ran.code == 2
    assert all(words in ran.text for words in ("4 problems", "'pythons'", "'windows'", "'a b'", "repeat"))
