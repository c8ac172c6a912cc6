"""What an installed file's path says about it."""

import re
from collections.abc import Sequence

_LIBRARY = re.compile(r"\.(so(\.\d+[a-z]?)*|dylib|dll|pyd)$", re.IGNORECASE)
_MODULE = re.compile(r"([^.]+)(?:\.(?:cpython-[^.]+|cp\d[^.]+|pypy[^.]+|graalpy[^.]+|abi3[^.]*))?\.(?:so|pyd)")
_ADDED_FOLDER = re.compile(r"""(?:addsitedir|path\.append|path\.insert)\((?:\d+, *)?r?(['"])([^'"]+)\1\)""")
_SAMPLE_FOLDERS = frozenset({"test", "tests", "testing", "testdata", "test_data", "test-data", "examples", "samples"})
_TEXT_SUFFIXES = (".py", ".pyi", ".pyc", ".pyx", ".pxd", ".h", ".hpp", ".cuh", ".c", ".cpp", ".json", ".js", ".qml")


def is_named_like_library(path: str) -> bool:
    return bool(_LIBRARY.search(path))


def is_named_like_module(path: str) -> bool:
    """Say whether it has a suffix that only extension modules have. A plain `.so` may be any library."""
    name = path.rpartition("/")[2]
    return bool(_MODULE.fullmatch(name)) and (name.count(".") == 2 or name.endswith(".pyd"))


def is_named_like_program(path: str) -> bool:
    return path.endswith(".exe") or "." not in path.rpartition("/")[2]


def is_sample(path: str) -> bool:
    """Say whether it is test data, which may be broken on purpose, or split debug information."""
    in_samples = not _SAMPLE_FOLDERS.isdisjoint(path.split("/")[:-1])
    return (in_samples and not is_named_like_module(path)) or path.endswith((".debug", ".dbg"))


def may_be_binary(path: str) -> bool:
    return not path.endswith(_TEXT_SUFFIXES)


def is_startup_code(path: str) -> bool:
    """Say whether it is a Python file in which a package may set up the loading of its libraries."""
    return path.endswith("/__init__.py") or (path.endswith(".py") and path.count("/") <= 1)


def import_name(path: str) -> str | None:
    """Give the name under which Python would try this file as an extension module."""
    *parts, name = path.split("/")
    match = _MODULE.fullmatch(name)
    if not match:
        return None
    if match[1] != "__init__":
        parts.append(match[1])
    if not parts or not all(re.fullmatch(r"[\w-]+", part) for part in parts):
        return None
    return ".".join(parts)


def module_at(path: str) -> str:
    """Give the name of the Python module or package whose source this is."""
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def is_path_file(path: str) -> bool:
    return path.endswith(".pth") and "/" not in path


def path_entries(text: str) -> list[str]:
    """List the folders in a .pth file, as written. None of its code is run."""
    listed, added_by_code = [], []
    for line in map(str.rstrip, text.splitlines()):
        if not line or "\0" in line or line.startswith("#"):
            continue
        if line.startswith(("import ", "import\t")):
            added_by_code += [folder for _, folder in _ADDED_FOLDER.findall(line)]
        else:
            listed.append(line)
    return [entry.replace("\\", "/") for entry in listed + added_by_code]


def below(folders: Sequence[str], path: str) -> str:
    """Give the path that an import goes by. In a folder that a .pth file puts on `sys.path`, it starts there."""
    return path.removeprefix(max(filter(path.startswith, folders), key=len, default=""))


def python_of(path: str) -> tuple[int, bool] | None:
    """Give the minor version of the CPython that a module's suffix names, and whether it is free-threaded."""
    match = re.search(r"\.(?:cpython-|cp)3(\d{1,2})(t?)[^./]*\.(?:so|pyd)$", path)
    return (int(match[1]), bool(match[2])) if match else None
