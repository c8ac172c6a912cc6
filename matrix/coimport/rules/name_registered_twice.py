"""One name given twice to a registry that the whole process shares, which says so itself."""

import re
from collections.abc import Iterator

from coimport.model.attempts import Status
from coimport.model.findings import Culprit
from coimport.model.libraries import file_name
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import culprit_at, culprits_of, failing_module_file, name
from coimport.rules.evidence.rule import Merge, Rule
from coimport.support.searching import holds

_POOL, _OWN_PATH = "protobuf's descriptor pool", "put the .proto files under a path and a package of the project's own"
_OWN_FLAGS = "give the flags a prefix, or link the flags library statically with its symbols hidden"
_REFUSALS = (
    (_POOL, r"descriptor pool:? .*?duplicate (?:file name|symbol) [('\"]?([\w./-]*\w)", _OWN_PATH),
    (_POOL, r"File already exists in database: ([\w./-]*\w)", _OWN_PATH),
    (_POOL, r"([\w./-]+): A file with this name is already in the pool", _OWN_PATH),
    (_POOL, r"""["']([\w.]+)["'] is already defined in file""", _OWN_PATH),
    (_POOL, r"(?:Conflict register for file|Multiple extension registrations for type) \"([\w./-]+)\"", _OWN_PATH),
    ("abseil's flags", r"Flag '([\w.-]+)' (?:was )?defined more than once", _OWN_FLAGS),
    ("abseil's flags", r"(?:Something is wrong with|and registration for) flag '([\w.-]+)'", _OWN_FLAGS),
    ("abseil's flags", r"The flag '([\w.-]+)' is defined twice", _OWN_FLAGS),
    ("gflags' registry", r"(?:something wrong with flag|flag) '([\w.-]+)' (?:in file|was defined more)", _OWN_FLAGS),
)


def explain(case: Case) -> Iterator[Cause]:
    for registry, pattern, upstream in _REFUSALS:
        if refusal := re.search(pattern, _last_words(case)):
            second = _registrar(case)
            first = _earlier(case, refusal[1], second)
            who = f"{name(second)} and {name(first)} both add" if first else f"{name(second)} adds a second"
            yield Cause(
                RULE.name,
                f"{who} {refusal[1]} to {registry}",
                (second, first) if first else (second,),
                "The process has one such registry, and it takes each name once.",
                "use them in separate processes, or pin a version of one that uses another name",
                upstream,
                is_certain=True,
            )
            return


def _last_words(case: Case) -> str:
    """Return the text to search. An exception about something else says that an earlier refusal was survived."""
    attempt = case.attempt
    return attempt.error_text if attempt.status is Status.EXCEPTION else attempt.text


def _registrar(case: Case) -> Culprit:
    """Blame the binary that was loading, or else the module whose import was running, not the registry's own code."""
    attempt = case.attempt
    if attempt.extension and attempt.extension in case.binaries:
        return case.binaries[attempt.extension].culprit
    inner = failing_module_file(attempt)
    return culprit_at(inner, case.inventory) if inner else culprits_of(attempt, case.inventory)[0]


def _earlier(case: Case, registered: str, second: Culprit) -> Culprit | None:
    """Find a file of an unrelated package in the process that holds the name."""
    word = registered if "proto" in registered else registered.rpartition(".")[2]
    pattern = re.compile(re.escape(word).encode())
    paths = _imported_sources(case) if second.file.endswith(".py") else []
    paths.sort(key=lambda path: (file_name(path) != file_name(second.file), not path.endswith("_pb2.py")))
    paths += [binary.path for binary in reversed(case.loaded)]
    for path in paths:
        if path == second.file or not holds(case.locate(path), pattern):
            continue
        holder = culprit_at(path, case.inventory)
        if not case.are_related(holder.distribution, second.distribution):
            return holder
    return None


def _imported_sources(case: Case) -> list[str]:
    """List the Python files of every distribution of which a module was imported."""
    origins = set(case.attempt.origins.values())
    sources = []
    for distribution in case.inventory.distributions:
        if not origins.isdisjoint(distribution.files):
            sources += [path for path in distribution.files if path.endswith(".py")]
    return sources


RULE = Rule(
    "name-registered-twice",
    summary="Two packages add one name to protobuf's descriptor pool, or to abseil's or gflags' flags",
    mechanism="Each of these libraries keeps one registry for the process, and refuses a name that is in it already, "
    "by an exception or by ending the process. Its own message proves the cause.",
    example="qdrant-client 1.16.0 and pymilvus 2.6.3 each add a `common.proto` (qdrant/qdrant-client#1119).",
    today="Pin a release of one that uses another name, or use separate processes.",
    maintainers="Put .proto files under a path and a package of the project's own. Give flags a prefix, or link the "
    "library statically with its symbols hidden.",
    explain=explain,
    rank=20,
    merge=Merge.ANY_CULPRIT_IN_COMMON,
)
