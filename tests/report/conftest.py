from dataclasses import replace

import pytest

from coimport.model.attempts import Phase, Status
from coimport.model.findings import Culprit, Finding, Observation, Severity, verdict_of
from coimport.model.records import ScenarioRecord
from coimport.model.results import SCHEMA, Evidence, Source
from coimport.model.scenarios import Ending
from coimport.model.targets import Depth


@pytest.fixture
def clash():
    return Finding(
        "library-name-clash",
        Severity.ERROR,
        "alpha and beta each bundle a different libsolver.so.1",
        (Culprit("alpha", "alpha/libsolver.so.1", "1.4"), Culprit("beta", "beta/.libs/libsolver.so.1", "2.0")),
        ("alpha", "beta"),
        Phase.IMPORT,
        reproduce="coimport check alpha==1.4 beta==2.0 --import alpha --import beta",
        today="import beta before alpha",
        maintainers="give the bundled copy a unique name",
        mechanism="The loader keeps one library per name.",
        observations=(
            Observation(True, "import alpha, beta", "ImportError: undefined symbol solver_open", "3 of 3 runs"),
            Observation(False, "import beta, alpha", "and each alone"),
        ),
    )


@pytest.fixture
def evidence():
    def make(cell, findings=(), gaps=(), **changes):
        scenarios = (ScenarioRecord(("alpha", "beta"), Ending.ALIVE, Status.PASS, 1, 0),)
        verdict, source = verdict_of(findings, gaps), Source(None, False, "d")
        made = Evidence(SCHEMA, cell, "p", source, verdict, Depth.NATIVE, findings, gaps, (), scenarios, ())
        return replace(made, **changes)

    return make
