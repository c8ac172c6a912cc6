import pytest

from scan.toolbox import findings, summary

PKGUTIL = '"""A namespace."""\n__path__ = __import__("pkgutil").extend_path(__path__, __name__)\n'


def test_a_native_module_is_the_first_culprit(tools):
    wheels = [
        tools.wheel(name, {"pkg/a.py": name, "pkg/core.so": tools.module("linux", "core", f"int {name};")})
        for name in ("cpu", "gpu")
    ]
    (finding,) = findings(*wheels)
    assert (finding.rule, finding.severity) == ("file-collision", "error")
    assert [(each.distribution, each.file) for each in finding.culprits] == [
        ("cpu", "pkg/core.so"),
        ("gpu", "pkg/core.so"),
    ]
    assert "1 other path" in finding.message


@pytest.mark.parametrize(
    ("path", "one", "other", "severity"),
    [
        ("pkg/code.py", "x = 1", "x = 2", "error"),
        ("pkg/__init__.py", "x = 1", "x = 2", "error"),
        ("utils.py", "x = 1", "x = 2", "error"),
        ("pkg/code.py", "x = 1", "x = 1", None),
        ("pkg/table.csv", "1", "2", "warning"),
        ("pkg/__init__.py", "", "x = 2", "warning"),
        ("space/deep/er/__init__.py", "# Copyright\n", PKGUTIL, None),
        ("tests/__init__.py", "x = 1", "x = 2", None),
        ("LICENSE", "MIT", "BSD", None),
        ("x-1.data/data/include/x.h", "1", "2", "warning"),
        ("x-1.data/data/lib/cmake/x.cmake", "1", "2", "warning"),
        ("x-1.data/scripts/tool", "1", "2", "warning"),
        ("x-1.data/data/include/x.h", "1", "1", None),
        ("x-1.data/data/share/doc/README", "1", "2", None),
        ("x-1.data/data/LICENSE", "MIT", "BSD", None),
        ("x-1.data/headers/x.h", "1", "2", None),
    ],
)
def test_severity_follows_what_is_lost(tools, path, one, other, severity):
    found = summary(tools.wheel("a", {path: one}), tools.wheel("b", {path: other}))
    assert found == ([("file-collision", severity)] if severity else [])


def test_wheels_that_are_never_installed_together_do_not_collide(tools):
    versions = [tools.wheel("a", {"pkg/code.py": version}, version=version) for version in "12"]
    assert summary(*versions, tools.wheel("b", {"pkg/code.py": "3"}, "windows")) == []
