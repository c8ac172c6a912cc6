"""Runs the fuzz targets on seeded mutations, so that they keep working where atheris is absent."""

import random
import runpy

import pytest

from helpers.tools import REPOSITORY

TARGETS = runpy.run_path(str(REPOSITORY / "fuzz/targets.py"))["TARGETS"]
TEXT = b"Name: a\nRequires-Dist: b\n\na/b.py,sha256=x,1\n\0N3pkg6WidgetE\0.?AVW@@\0__pybind11_internals_v4_msvc__\0"
ID = b"__pybind11_internals_v4_gcc_libstdcpp__\0\x48\xb8nals_v4_\x48\xbagcc_libs"
CASES = [(target, seed) for target in ("binary", "own-ids", "bound-types") for seed in ("linux", "windows", "macos")]


@pytest.mark.parametrize(
    ("name", "seed"),
    [
        *CASES,
        ("rename", "windows"),
        *(
            (each, each)
            for each in ("wheel", "text", "id-bytes", "symbol", "python-imports", "wheel-tags", "lock-file")
        ),
        *((each, each) for each in ("index-page", "index-settings", "names")),
    ],
)
def test_mutated_input_is_read_or_refused(tools, samples, name, seed):
    seeds = {platform: path.read_bytes() for platform, path in samples.items()}
    seeds |= {"wheel": tools.wheel("a", {"a/__init__.py": TEXT}).read_bytes(), "text": TEXT}
    seeds |= {"id-bytes": ID, "symbol": b"_ZN8pybind116class_IN1a1DIiEEJEE13init_instanceEPv"}
    seeds["python-imports"] = b"try:\n  from ..a import b\nexcept E:\n  import c.d\nwith suppress(E): from . import e"
    seeds["wheel-tags"] = b"cp311.py38-abi3-manylinux_2_17_x86_64.manylinux2014_x86_64.win32\n>=3.9,!=3.10.*"
    seeds["lock-file"] = b'lock-version="1.0"\n[[packages]]\nname="a"\nversion="1"\nwheels=[{path="a-1.whl"}]'
    seeds["index-page"] = b'{"files": [{"url": "a-1-py3-none-any.whl", "hashes": {"sha256": "0"}, "yanked": true}]}'
    seeds["index-settings"] = b'find-links = ["a"]\n[[index]]\nname = "b"\nurl = "file:///c"\ndefault = true'
    seeds["names"] = b"a.b==1.0; 'c/{d}.txt' in extras"
    target, chance = TARGETS[name], random.Random(0)
    places = [index for index, byte in enumerate(seeds[seed]) if byte]
    for _ in range(400):
        data = bytearray(seeds[seed])
        for place in chance.sample(places, 3):
            data[place] = chance.choice([0, 1, 0x7F, 0xFF, chance.randrange(256)])
        target(bytes(data))


@pytest.mark.parametrize("name", TARGETS)
def test_every_target_can_be_called(name):
    TARGETS[name](b"a\n")
