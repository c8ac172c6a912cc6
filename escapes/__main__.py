"""`python -m escapes` tries seeded releases, and exits 1 unless every faulty one is blocked and no healthy one."""

import argparse
import collections
import os
import random
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from escapes.generate import deal, kind_name
from escapes.trial import Outcome, Trial, try_release


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="nox -s escapes --", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these releases (faulty-7) or kinds (fork-hangs)")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: a new one")
    parser.add_argument("--faulty", type=int, default=100, metavar="N")
    parser.add_argument("--healthy", type=int, default=26, metavar="N")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), metavar="N")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder for the releases and their output")
    parser.add_argument("--oracle-only", action="store_true", help="only confirm the releases with plain Python")
    options = parser.parse_args()
    if sys.platform != "linux":
        parser.error("the releases are built for Linux")
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} exists: give --keep a new folder")

    releases = [f"faulty-{number}" for number in range(options.faulty)]
    releases += [f"healthy-{number}" for number in range(options.healthy)]
    kinds = {name: kind_name(deal(options.seed, name)) for name in releases}
    options.releases = [] if options.names else releases
    for name in options.names:
        if re.fullmatch(r"(faulty|healthy)-\d+", name):
            options.releases.append(name)
        elif name in kinds.values():
            options.releases += [release for release in releases if kinds[release] == name]
        else:
            parser.error(f"no release is of the kind {name}. The kinds are: {', '.join(sorted(set(kinds.values())))}")
    options.releases = list(dict.fromkeys(options.releases))
    if not options.releases:
        parser.error("there is no release to try")
    return options


def summary(trials: list[Trial], seed: int, *, oracle_only: bool) -> str:
    counts = collections.Counter(trial.outcome for trial in trials)
    faulty = counts[Outcome.CAUGHT] + counts[Outcome.ESCAPED]
    healthy = counts[Outcome.PASSED] + counts[Outcome.FALSE_ALARM]
    if oracle_only:
        text = f"Seed {seed}: plain Python confirms {faulty} faulty and {healthy} healthy releases."
    else:
        text = f"Seed {seed}: {counts[Outcome.ESCAPED]} of {faulty} faulty releases escaped, "
        text += f"and {counts[Outcome.FALSE_ALARM]} of {healthy} healthy ones were blocked."
    if left_out := len(trials) - faulty - healthy:
        text += f" {left_out} more could not be judged."
    if wrong := [trial.name for trial in trials if not trial.is_right]:
        text += f"\nTo look into them: nox -s escapes -- --seed {seed} --keep DIR {' '.join(wrong)}"
    return text


def main() -> int:
    options = parse_arguments()
    trials = []
    with tempfile.TemporaryDirectory(prefix="coimport-escapes-") as temporary, ThreadPoolExecutor(options.jobs) as pool:
        scratch = (options.keep or Path(temporary)).resolve()

        def try_one(name: str) -> Trial:
            return try_release(options.seed, name, scratch, oracle_only=options.oracle_only)

        for trial in pool.map(try_one, options.releases):
            if not options.oracle_only or not trial.is_right:
                print(trial, flush=True)
            trials.append(trial)
    print(summary(trials, options.seed, oracle_only=options.oracle_only))
    return 0 if all(trial.is_right for trial in trials) else 1


sys.exit(main())
