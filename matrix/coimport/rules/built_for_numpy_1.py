"""A module that was compiled against the first version of NumPy's C interface, under the second."""

import re
from collections.abc import Iterator

from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import culprits_of, name
from coimport.rules.evidence.rule import Rule

# The dtype struct shrank in 2.0, and the interface refuses an older ABI version.
_REFUSAL = re.compile(
    r"(numpy)\.dtype size changed.*Expected (?:96|56|52) from C header|compiled using (NumPy) 1\.x cannot be run"
    r"|module compiled against ABI version 0x1000009 but this version of (numpy) is 0x2"
)
_CONSEQUENCE = re.compile(r"dtype size changed|_ARRAY_API|multiarray failed to import|NumPy 1\.x|ABI version")


def explain(case: Case) -> Iterator[Cause]:
    attempt = case.attempt
    refusal = _REFUSAL.search(attempt.text)
    if refusal and (attempt.extension or _CONSEQUENCE.search(attempt.error_text)):
        package = next(filter(None, refusal.groups())).lower()
        versions = (installed.version for installed in case.inventory.distributions if installed.name == package)
        version = next(versions, "2")
        module = culprits_of(attempt, case.inventory)[0]
        yield Cause(
            RULE.name,
            f"{name(module)} was built for NumPy 1, and cannot run under NumPy {version}",
            (module,),
            f"NumPy 2 changed its C interface, and {module.distribution} {module.version} sets no upper bound on it.",
            f"pin `{package}<2`, or upgrade {module.distribution}",
            f"build against NumPy 2, which also runs under NumPy 1, or require `{package}<2`",
            is_certain=True,
            other_packages=(package,),
        )


RULE = Rule(
    "built-for-numpy-1",
    summary="A module that was built for NumPy 1 runs under NumPy 2",
    mechanism="NumPy 2 changed its C interface. A module that was compiled against NumPy 1 is refused as it loads, and "
    "installers allow the mix if its wheel sets no upper bound.",
    example="pandas 2.1.1 under numpy 2.0.0 raises `ValueError: numpy.dtype size changed` (numpy/numpy#26710).",
    today="Pin `numpy<2`, or upgrade the package.",
    maintainers="Build against NumPy 2, which also runs under NumPy 1.",
    explain=explain,
    rank=30,
)
