"""Tells a native module that is broken from one that only cannot be imported by itself."""

import ast
import contextlib
import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from coimport.engine.composer import with_parents
from coimport.engine.discovered import Discovered
from coimport.engine.orders import shrink
from coimport.engine.runs import Runs
from coimport.hosts.cpu import cpu_features
from coimport.model.attempts import Attempt, Phase, Status
from coimport.model.faults import Crashed, Within
from coimport.model.records import Excuse
from coimport.model.scenarios import Scenario
from coimport.support.syntax import parse_python

_INSTRUCTION_SET = re.compile(
    r"(?<![a-z])(no)?(avx|s?sse|fma|amx|bmi|neon|sve|vsx)|x86_?64_?v\d|haswell|skylake|icelake|sapphire|znver|zen\d",
    re.IGNORECASE,
)
_KIND_OF_BUILD = re.compile(
    f"{_INSTRUCTION_SET.pattern}|generic|polyfill|fallback|baseline|portable|scalar|simd|cpu|cuda|gpu", re.IGNORECASE
)
_ILLEGAL_INSTRUCTION = re.compile("SIGILL|ILLEGAL_INSTRUCTION|illegal instruction", re.IGNORECASE)
_NO_TK = re.compile(r"ModuleNotFoundError: No module named '_?tkinter'")
_MOST_RIVALS = 3
_RUNS_FOR_A_NEED = 3


@dataclass(frozen=True)
class Siblings:
    runs: Runs
    found: Discovered
    natives: Mapping[str, str]  # the wheel's native modules -> their files
    loaded: Sequence[str]  # those that its packages load themselves
    apart: str = ""

    def sort_out(self, modules: Sequence[str], working: Sequence[str]) -> dict[str, Attempt]:
        """Run each module alone, and learn what the failing ones need. Return those that fail for no good reason."""
        failing = {}
        for module, outcome in zip(modules, self.runs.run([self._scenario([name]) for name in modules]), strict=True):
            if outcome.failed:
                failing[module] = outcome.attempt
        alternatives = {module for group in self.found.composer.alternatives for module in group}
        helpers = [*working, *(module for module in modules if module not in failing and module not in alternatives)]
        for module, attempt in list(failing.items()):
            if module in self.loaded:
                continue
            if self._is_for_another_cpu(module, attempt) or self._needs_tk(module, attempt) or self._stands_in(module):
                del failing[module]
        while helped := [module for module in failing if self._needs_one_of(helpers, module, failing[module])]:
            helpers += [module for module in helped if module not in alternatives]
            failing = {module: attempt for module, attempt in failing.items() if module not in helped}
        return failing

    def _scenario(self, modules: Sequence[str]) -> Scenario:
        return replace(self.found.composer.scenario(modules), apart=self.apart)

    def _is_for_another_cpu(self, module: str, attempt: Attempt) -> bool:
        """Its package chose another build, and this one dies of an instruction that its name says it uses."""
        is_illegal = isinstance(attempt.how, Crashed) and _ILLEGAL_INSTRUCTION.search(attempt.how.name)
        if not (is_illegal and _INSTRUCTION_SET.search(module.partition(".")[2] or module) and self._rivals(module)):
            return False
        if attempt.extension != self.natives[module] or attempt.phase is not Phase.IMPORT:
            return False
        if _has_what_it_names(module.partition(".")[2] or module):
            return False  # then it is a trap, such as a compiler puts on a path with undefined behaviour
        self.found.passed_over[module] = "it needs instructions that this CPU lacks, so its package does not load it"
        self.found.excused[self._scenario([module])] = Excuse.FOR_ANOTHER_CPU
        return True

    def _needs_tk(self, module: str, attempt: Attempt) -> bool:
        """Tk is the part of the standard library that systems ship apart, so this Python may well lack it."""
        if attempt.phase is not Phase.IMPORT or not _raises(attempt) or not _NO_TK.match(str(attempt.error)):
            return False
        if not self._fails_cleanly(module, Excuse.NEEDS_TKINTER):
            return False
        self.found.passed_over[module] = "it needs tkinter, which this Python lacks, and its package does not load it"
        self.found.excused[self._scenario([module])] = Excuse.NEEDS_TKINTER
        return True

    def _stands_in(self, module: str) -> bool:
        """Try it in place of a module that its package loads. It is another build if it defines the same names."""
        found, failed = self.found, self._scenario([module])
        if any(module in group for group in found.composer.alternatives):
            return False
        for rival in self._rivals(module):
            if not self._are_choices(module, rival):
                continue
            others = [group for group in found.composer.alternatives if rival not in group]
            group = next((group for group in found.composer.alternatives if rival in group), (rival,))
            composer = replace(found.composer, alternatives=(*others, (*group, module)))
            usual = self.runs.run_one(self._scenario([rival])).attempt
            instead = self.runs.run_one(replace(composer.scenario([module]), apart=self.apart))
            names = set(usual.names.get(self.natives[rival], "").split())
            if instead.passed and names and names == set(instead.attempt.names.get(self.natives[module], "").split()):
                found.composer = composer
                found.excused[failed] = Excuse.ANOTHER_BUILD
                return True
            found.excused.setdefault(instead.scenario, Excuse.TRIED_AS_ANOTHER_BUILD)
        return False

    def _are_choices(self, module: str, rival: str) -> bool:
        """Look for a sign that the package takes one or the other: in their names, or in a branch of its `__init__`."""
        if any(_KIND_OF_BUILD.search(name.partition(".")[2] or name) for name in (module, rival)):
            return True
        leaves = [name.rpartition(".")[2] for name in (module, rival)]
        for package in with_parents(module)[:-1]:
            with contextlib.suppress(OSError, SyntaxError, ValueError):
                source = self.runs.runner.locate(f"{package.replace('.', '/')}/__init__.py").read_bytes()
                for statement in parse_python(source).body:
                    words = re.findall(r"\w+", ast.unparse(statement))
                    if isinstance(statement, ast.If | ast.Try) and set(leaves) <= set(words):
                        return True
        return False

    def _rivals(self, module: str) -> list[str]:
        return difflib.get_close_matches(module, self.loaded, _MOST_RIVALS)

    def _needs_one_of(self, helpers: Sequence[str], module: str, attempt: Attempt) -> bool:
        """Look for siblings that must come first. Without them a module raises, every time. It does not crash."""
        if attempt.phase is not Phase.IMPORT or not _raises(attempt):
            return False
        others = [helper for helper in helpers if not f"{module}.".startswith(f"{helper}.")]
        refusals = []

        def imports_after(earlier: Sequence[str]) -> bool:
            outcome = self.runs.run_one(self._scenario([*earlier, module]))
            if _raises(outcome.attempt) and outcome.attempt.module == module:
                refusals.append(outcome.scenario)
            return not (outcome.failed and outcome.attempt.phase is Phase.IMPORT)

        if not others or not imports_after(others):
            return False
        needed = shrink(others, imports_after)
        alone = self.runs.run_one(self._scenario([module]), _RUNS_FOR_A_NEED)
        if any(run.how != attempt.how for run in alone.attempts):
            return False
        if not self._fails_cleanly(module, Excuse.NEEDS_A_SIBLING):
            return False
        self.found.excused.update(dict.fromkeys([alone.scenario, *refusals], Excuse.NEEDS_A_SIBLING))
        composer = self.found.composer
        self.found.composer = replace(composer, prerequisites={**composer.prerequisites, module: needed})
        return True

    def _fails_cleanly(self, module: str, excuse: Excuse) -> bool:
        """Catch its exception and go on to the shutdown, where a module that was left half made may crash."""
        if not self.apart:  # only a release is held to that
            return True
        caught = replace(self._scenario([module]), optional=(module,), exercises=())
        inventory = self.found.composer.request.inventory
        judged = Runs.judged(self.runs.runner, inventory, frozenset([self.apart]))  # silent faults count too
        if not self.runs.against(judged.baselines).run_one(caught).failed:
            self.found.excused[caught] = excuse  # for the failed load, once that is compared with a run that works
            return True
        if caught not in self.found.failures:
            self.found.failures.append(caught)
        return False


def _has_what_it_names(module: str) -> bool:
    """Say whether this CPU has the instruction sets in a module's name. A family such as AVX-512 is no one set."""
    named = [word for word in re.split(r"[._]", module.lower()) if _INSTRUCTION_SET.search(word)]
    return bool(named) and cpu_features().issuperset(named)


def _raises(attempt: Attempt) -> bool:
    return attempt.status is Status.EXCEPTION and attempt.within is Within.SCRIPT
