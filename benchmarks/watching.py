"""The targets for `coimport why`."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.checking import CLASHING, POPULAR, environment_with
from benchmarks.measure import Row, coimport, medians, ratio_row, run
from coimport.model.targets import host_target
from coimport.scan.inventory import read_environment

MORE = ("bitarray", "xxhash", "brotli", "frozenlist", "multidict", "wrapt", "rpds-py", "simplejson")
INNOCENT = (
    *("numpy", "yaml", "lxml.etree", "pandas", "pyarrow", "PIL.Image", "h5py", "duckdb", "grpc", "orjson", "zmq"),
    *("shapely", "psutil", "regex", "msgpack", "zstandard", "ujson", "greenlet"),
)
COUNT_RUN = "with open(__file__ + '.runs', 'a') as runs: runs.write('.')\n"
WORK = "assert sum(len(json.dumps({'n': n})) for n in range(1_000_000))\n"


def diagnosis_and_watching(scratch: Path) -> Iterator[Row]:
    env = environment_with([*POPULAR, *MORE, *CLASHING], scratch / "env")
    python, app = env / "bin" / "python", scratch / "app.py"
    inventory = read_environment(list(env.glob("lib/*/site-packages")), host_target().platform)
    installed = len({binary.distribution for binary in inventory.binaries})

    imports = [*INNOCENT[:6], "scipy.optimize", *INNOCENT[6:], "highspy"]
    app.write_text(COUNT_RUN + "".join(f"import {module}\n" for module in imports))
    findings = coimport("why", "--", python, app, ok=1)["findings"]
    runs, rule = len(Path(f"{app}.runs").read_text()), findings[0]["rule"] if findings else "no finding"
    work = f"`why` on a program that imports {len(imports)} of {installed} native packages, and dies"
    yield Row(work, f"{runs} runs", "", rule, "at most 12 runs", runs <= 12 and rule == "type-registered-twice")

    app.write_text("".join(f"import {module}\n" for module in ("json", *imports[:-1])) + WORK)
    watched, bare = medians(lambda: coimport("why", "--", python, app), lambda: run(python, app), rounds=5)
    yield ratio_row("`why` on a healthy program", watched, "its bare run", bare, 1.2)
