"""Which binaries in a failed process shared pybind11's internals."""

from coimport.model.binaries import Binary, short_id
from coimport.rules.evidence.case import Case

OWN_COMPILER_TYPE = (
    "give the module its own PYBIND11_COMPILER_TYPE (`coimport build` does; `coimport isolate` says how)"
)


def sharers(case: Case, binary: Binary) -> list[Binary]:
    """Those with its id that another module of the scenario brought in."""
    ids = set(binary.pybind11_ids)
    same_id = [other for other in case.loaded if other != binary and ids.intersection(other.pybind11_ids)]
    companions = {path for alone in case.alone.values() if binary.path in alone.loaded for path in alone.loaded}
    return [other for other in same_id if other.path not in companions] or same_id


def common_id(first: Binary, second: Binary) -> str:
    return short_id(next((each for each in first.pybind11_ids if each in second.pybind11_ids), ""))


def pair(first: Binary, second: Binary) -> str:
    """Two binaries, named by distribution where that tells them apart."""
    if first.distribution == second.distribution:
        return f"{first.module or first.name} and {second.module or second.name}"
    return f"{first.distribution} and {second.distribution}"
