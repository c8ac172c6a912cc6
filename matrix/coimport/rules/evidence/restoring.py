"""Import hooks that undo one package's change to a setting of the whole process. Users read them in coimport_fix.py."""

from collections.abc import Sequence
from dataclasses import dataclass

from coimport.model.scenarios import Experiment
from coimport.rules.evidence.case import Case
from coimport.rules.evidence.frames import culprits_of, distribution_of_module
from coimport.rules.evidence.hooks import entrances, hook
from coimport.support.words import some

# Each saves one kind of setting, and returns a function that puts it back.
_SAVERS = {
    "variable": """\
def save_variable(name):
    import ctypes

    # Native code may have set it behind the back of os.environ.
    if os.name == "nt":
        buffer = ctypes.create_unicode_buffer(32768)
        value = buffer.value if ctypes.WinDLL("kernel32").GetEnvironmentVariableW(name, buffer, len(buffer)) else None
    else:
        getenv = ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.c_char_p)(("getenv", ctypes.CDLL(None)))
        value = getenv(os.fsencode(name))

    def put_back():
        os.environ[name] = os.fsdecode(value or "")
        if value is None:
            del os.environ[name]

    return put_back""",
    "signal": """\
def save_signal(name):
    import ctypes
    import signal

    number, action = getattr(signal, name), ctypes.create_string_buffer(256)
    handler, libc = signal.getsignal(number), os.name == "posix" and ctypes.CDLL(None)
    if libc:
        libc.sigaction(number, None, action)

    def put_back():
        if handler is not None and signal.getsignal(number) != handler:
            signal.signal(number, handler)
        if libc:
            libc.sigaction(number, action, None)

    return put_back""",
    "locale": """\
def save_locale():
    import locale

    value = locale.setlocale(locale.LC_ALL)
    return lambda: locale.setlocale(locale.LC_ALL, value)""",
    "dlopen-flags": """\
def save_dlopen_flags():
    flags = sys.getdlopenflags()
    return lambda: sys.setdlopenflags(flags)""",
    "working-folder": """\
def save_working_folder():
    folder = os.getcwd()
    return lambda: os.chdir(folder)""",
}

_ALWAYS = '''\
def undo_change(changer, save, *arguments):
    """Puts a setting back as it was before `changer` was imported."""

    @contextlib.contextmanager
    def undoing():
        put_back = save(*arguments)
        yield
        put_back()

    around_import([changer], undoing)'''

_WHILE_IMPORTING = '''\
def hide_change(changer, harmed, save, *arguments):
    """While a module in `harmed` loads, a setting is as it was before `changer` was imported."""
    original = []

    @contextlib.contextmanager
    def remembering():
        original.append(save(*arguments))
        yield

    @contextlib.contextmanager
    def hiding():
        with contextlib.ExitStack() as afterwards:
            if original:
                afterwards.callback(save(*arguments))
                original[0]()
            yield

    around_import([changer], remembering)
    around_import(harmed, hiding)'''

_ONCE_IMPORTED = '''\
def undo_change_beside(changer, harmed, save, *arguments):
    """Puts a setting back as it was before `changer` was imported, once a module in `harmed` is there too."""
    pending = []

    @contextlib.contextmanager
    def remembering():
        pending.append(save(*arguments))
        yield
        if any(name in sys.modules for name in harmed):
            put_back()

    @contextlib.contextmanager
    def undoing():
        put_back()
        yield

    def put_back():
        while pending:
            pending.pop()()

    around_import([changer], remembering)
    around_import(harmed, undoing)'''


@dataclass(frozen=True)
class _Function:
    """Stands for a function of the hook's own module, among the arguments of a call."""

    name: str

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Restoring:
    """The ways to undo one change, from the widest to the narrowest."""

    kind: str  # a key of _SAVERS
    which: str  # the variable or the signal; empty for the other kinds
    words: str  # such as "the locale"
    changer: str  # the module whose import makes the change

    def always(self) -> Experiment:
        return self._hook(f"with {self.words} put back after {self.changer} is imported", _ALWAYS)

    def once_imported(self, harmed: Sequence[str]) -> Experiment:
        title = f"with {self.words} put back once both {self.changer} and {_tops(harmed)} are imported"
        return self._hook(title, _ONCE_IMPORTED, list(harmed))

    def while_importing(self, harmed: Sequence[str]) -> Experiment:
        title = f"with {self.changer}'s change to {self.words} hidden while {_tops(harmed)} is imported"
        return self._hook(title, _WHILE_IMPORTING, list(harmed))

    def _hook(self, title: str, definition: str, *harmed: list[str]) -> Experiment:
        save = _Function(f"save_{self.kind.replace('-', '_')}")
        arguments = [self.which] if self.which else []
        return hook(title, f"{definition}\n\n\n{_SAVERS[self.kind]}", self.changer, *harmed, save, *arguments)


def harmed_modules(case: Case, changer: str) -> list[str]:
    """List the modules through which the package that failed is imported. Empty if that is `changer`, or no package."""
    attempt, inventory = case.attempt, case.inventory
    failing = [attempt.module] if attempt.module else []
    suspects = [culprit.distribution for culprit in culprits_of(attempt, inventory)]
    suspects += [distribution_of_module(module, inventory) for module in (*failing, *reversed(case.scenario.order))]
    for distribution in suspects:
        if distribution != changer and (modules := entrances(distribution, inventory)):
            modules.update(name for name in failing if distribution_of_module(name, inventory) == distribution)
            return sorted(modules)
    return []


def _tops(modules: Sequence[str]) -> str:
    return some(dict.fromkeys(module.partition(".")[0] for module in modules))
