"""Faults that are a trigger (who else is in the process, and what they have done) and a moment."""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace

from escapes.release import LAST_WORDS, Program, Release, Shape, Wheel, partner_wheel

_STRIKE = """
set_last_words(b"{words}\\n")
is_armed = {at_import}
def is_due():
    return is_armed and {later}
def strike():
    if is_due():
        {death}()
"""
MOMENTS = {
    "import": "hooks.append(strike)\n",
    "call": "def work():\n    strike()\n    return True\n",
    "thread": f"""
def work():
    import threading
    done = []
    def run():
        assert not is_due(), "{LAST_WORDS}"
        done.append(True)
    thread = threading.Thread(target=run)
    thread.start()
    thread.join()
    return bool(done)
""",
    "worker": """
def work():
    worker = os.fork()
    if not worker:
        strike()
        os._exit(0)
    return os.waitpid(worker, 0)[1] == 0
""",
    "exit": "import atexit\natexit.register(lambda: is_due() and segfault_at_unload())\n",
}
_DURING_WORK = ("call", "thread", "worker")


@dataclass(frozen=True)
class Condition:
    imports: list[str]  # the lines of the user's program before it calls the victim
    at_import: str = "True"  # must hold as the victim is imported
    later: str = "True"  # must hold at the moment
    installed: list[Wheel] | None = None  # if not everything
    tries: int = 1


@dataclass(frozen=True)
class Trigger:
    condition: Callable[[Release], Condition]
    tests_meet_it: bool = False  # one of the three orders of the tests does, so it needs no exercise
    needs_lazy_sibling: bool = False
    peers: int = 1

    def fit(self, shape: Shape, moment: str, chance: random.Random) -> Shape:
        """Change a shape no more than puts the fault inside the promise."""
        shape = replace(shape, peers=max(shape.peers, self.peers))
        if self.needs_lazy_sibling:
            shape = replace(shape, modules=max(shape.modules, 2), is_eager=False)
        ways = ["exercises", "tests"] if self.tests_meet_it else ["exercises"]
        if moment in _DURING_WORK and shape.work not in ways:
            shape = replace(shape, work=chance.choice(ways))
        return shape


def plant(release: Release, condition: Condition, moment: str) -> None:
    death = release.chance.choice(["segfault", "call_abort"])
    strike = _STRIKE.format(words=LAST_WORDS, at_import=condition.at_import, later=condition.later, death=death)
    release.wheel.put_module(release.victim, strike + MOMENTS[moment])
    source = "\n".join([*condition.imports, f"assert {release.victim}.work()"])
    release.programs.append(Program(source, condition.installed or release.everything, tries=condition.tries))
    release.details.append(f"{release.victim} at {moment}")


def _partner(release: Release) -> str:
    name = release.chance.choice([*release.peers, *release.dependencies]).name
    release.details.append(f"beside {name}")
    return name


def _sibling(release: Release) -> str:
    return release.chance.choice([name for name in release.modules if name != release.victim])


def _is_loaded(partner: str) -> str:
    return f"'{partner}._native' in events"


def always(release: Release) -> Condition:
    return Condition([f"import {release.victim}"], installed=release.alone)


def no_peer_loaded(release: Release) -> Condition:
    return replace(always(release), later="not any(event.startswith('peer_') for event in events)")


def no_peer_installed(release: Release) -> Condition:
    return replace(always(release), at_import="not any(os.path.isdir(f'{site}/peer_a') for site in sys.path)")


def after_partner(release: Release) -> Condition:
    partner = _partner(release)
    return Condition([f"import {partner}, {release.victim}"], at_import=_is_loaded(partner))


def before_partner(release: Release) -> Condition:
    partner = _partner(release)
    return Condition([f"import {release.victim}, {partner}"], f"not {_is_loaded(partner)}", _is_loaded(partner))


def after_peers_work(release: Release) -> Condition:
    peer = release.chance.choice(release.peers).name
    return Condition([f"import {peer}", f"{peer}.work()", f"import {release.victim}"], f"'{peer} worked' in events")


def beside_one_peer_only(release: Release) -> Condition:
    peer, other = release.chance.sample(["peer_a", "peer_b"], 2)
    return Condition([f"import {peer}, {release.victim}"], _is_loaded(peer), f"not {_is_loaded(other)}")


def without_sibling(release: Release) -> Condition:
    return replace(always(release), later=f"'{_sibling(release)}' not in events")


def beside_partner_without_sibling(release: Release) -> Condition:
    return replace(after_partner(release), later=f"'{_sibling(release)}' not in events")


def after_sibling(release: Release) -> Condition:
    sibling = _sibling(release)
    return Condition([f"import {sibling}, {release.victim}"], f"'{sibling}' in events", installed=release.alone)


def whole_cell(release: Release) -> Condition:
    names = [*release.modules, "peer_a._native", "peer_b._native"]
    return Condition([f"import {', '.join(names)}"], later=f"set(events) >= {{{str(names)[1:-1]}}}")


def one_run_in_five(release: Release) -> Condition:
    imports = [f"import peer_a, {release.victim}"]
    return Condition(imports, "os.urandom(1)[0] < 52", _is_loaded("peer_a"), tries=80)


def some_hash_seeds(release: Release) -> Condition:
    return replace(always(release), at_import=f"hash('key {release.chance.random()}') % 5 == 0", tries=80)


def only_once(release: Release) -> Condition:
    return replace(always(release), later=strikes_once(release))


def strikes_once(release: Release) -> str:
    """Write a test that is true only the first time. The oracle's turn does not count."""
    mark = f"os.environ.get('ORACLE_MARK', {str(release.folder / 'struck')!r})"
    return f"not os.path.exists({mark}) and not open({mark}, 'w').close()"


def oldest_peer(release: Release) -> Condition:
    oldest = partner_wheel("peer_a", "2.1")
    release.index += [partner_wheel("peer_a", "2.0"), oldest, partner_wheel("peer_a", "2.2")]
    if release.chance.random() < 0.5:
        release.config["peers"][0] = "peer_a>=2.1"
    else:
        release.wheel.requires.append("peer_a>=2.1")
        release.details.append("bound in the wheel's requirements")
    is_oldest = "getattr(sys.modules.get('peer_a'), 'VERSION', '') == '2.1'"
    return Condition([f"import peer_a, {release.victim}"], is_oldest, installed=[oldest, *release.alone])


TRIGGERS = [
    Trigger(always, tests_meet_it=True),
    Trigger(no_peer_loaded, tests_meet_it=True),
    Trigger(no_peer_installed),
    Trigger(after_partner, tests_meet_it=True),
    Trigger(before_partner, tests_meet_it=True),
    Trigger(after_peers_work, tests_meet_it=True),
    Trigger(beside_one_peer_only, peers=2),
    Trigger(without_sibling, needs_lazy_sibling=True),
    Trigger(beside_partner_without_sibling, needs_lazy_sibling=True),
    Trigger(after_sibling, needs_lazy_sibling=True),
    Trigger(whole_cell, peers=2),
    Trigger(one_run_in_five),
    Trigger(some_hash_seeds),
    Trigger(only_once, tests_meet_it=True),
    Trigger(oldest_peer, tests_meet_it=True),
]
