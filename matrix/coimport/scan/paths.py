"""What an installed file's path says about it."""

import re

_LIBRARY = re.compile(r"\.(so(\.\d+[a-z]?)*|dylib|dll|pyd)$", re.IGNORECASE)
_MODULE = re.compile(r"([^.]+)(?:\.(?:cpython-[^.]+|cp\d[^.]+|pypy[^.]+|graalpy[^.]+|abi3[^.]*))?\.(?:so|pyd)")
_ADDED_FOLDER = re.compile(r"""(?:addsitedir|path\.append|path\.insert)\((?:\d+, *)?r?(['"])([^'"]+)\1\)""")
_SAMPLE_FOLDERS = frozenset({"test", "tests", "testing", "testdata", "test_data", "test-data", "examples", "samples"})
_TEXT_SUFFIXES = (".py", ".pyi", ".pyc", ".pyx", ".pxd", ".h", ".hpp", ".cuh", ".c", ".cpp", ".json", ".js", ".qml")


def is_named_like_library(path: str) -> bool:
    return bool(_LIBRARY.search(path))


def is_named_like_module(path: str) -> bool:
    """With a suffix that only extension modules have; a plain `.so` may be any library."""
    name = path.rpartition("/")[2]
    return bool(_MODULE.fullmatch(name)) and (name.count(".") == 2 or name.endswith(".pyd"))


def is_named_like_program(path: str) -> bool:
    return path.endswith(".exe") or "." not in path.rpartition("/")[2]


def is_sample(path: str) -> bool:
    """Test data may be broken on purpose, and nothing loads split debug information."""
    in_samples = not _SAMPLE_FOLDERS.isdisjoint(path.split("/")[:-1])
    return (in_samples and not is_named_like_module(path)) or path.endswith((".debug", ".dbg"))


def may_be_binary(path: str) -> bool:
    return not path.endswith(_TEXT_SUFFIXES)


def is_startup_code(path: str) -> bool:
    """The Python files in which a package may set up the loading of its libraries."""
    return path.endswith("/__init__.py") or (path.endswith(".py") and path.count("/") <= 1)


def import_name(path: str) -> str | None:
    """The name under which Python would try this file as an extension module."""
    *packages, name = path.split("/")
    if not (match := _MODULE.fullmatch(name)):
        return None
    parts = packages if match[1] == "__init__" else [*packages, match[1]]
    return ".".join(parts) if parts and all(re.fullmatch(r"[\w-]+", part) for part in parts) else None


def is_path_file(path: str) -> bool:
    return path.endswith(".pth") and "/" not in path


def path_entries(text: str) -> list[str]:
    """The folders in a .pth file, as written. None of its code is run."""
    lines = [line.rstrip() for line in text.splitlines() if line.strip() and "\0" not in line and line[0] != "#"]
    code = [line for line in lines if line.startswith(("import ", "import\t"))]
    added = (found[2] for line in code for found in _ADDED_FOLDER.finditer(line))
    return [entry.replace("\\", "/") for entry in (*(line for line in lines if line not in code), *added)]
