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
    [*CASES, ("rename", "windows"), *((each, each) for each in ("wheel", "text", "id-bytes", "symbol"))],
)
def test_mutated_input_is_read_or_refused(tools, samples, name, seed):
    seeds = {platform: path.read_bytes() for platform, path in samples.items()}
    seeds |= {"wheel": tools.wheel("a", {"a/__init__.py": TEXT}).read_bytes(), "text": TEXT}
    seeds |= {"id-bytes": ID, "symbol": b"_ZN8pybind116class_IN1a1DIiEEJEE13init_instanceEPv"}
    target, chance = TARGETS[name], random.Random(0)
    places = [index for index, byte in enumerate(seeds[seed]) if byte]
    for _ in range(400):
        data = bytearray(seeds[seed])
        for place in chance.sample(places, 3):
            data[place] = chance.choice([0, 1, 0x7F, 0xFF, chance.randrange(256)])
        target(bytes(data))
