"""Usage: python fuzz/run.py TARGET CORPUS_FOLDER [LIBFUZZER OPTIONS]. Needs atheris."""

import sys

import atheris

with atheris.instrument_imports(include=["coimport", "coimport_buildcfg", "targets"]):
    from targets import TARGETS

if len(sys.argv) < 3 or sys.argv[1] not in TARGETS:
    sys.exit(f"{__doc__}\nTargets: {', '.join(TARGETS)}")
atheris.Setup([sys.argv[0], "-rss_limit_mb=2048", "-timeout=10", *sys.argv[2:]], TARGETS[sys.argv[1]])
atheris.Fuzz()
