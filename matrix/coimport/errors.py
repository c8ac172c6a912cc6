"""Every error that reaches a user. Each names a cause and a next step."""


class CoimportError(Exception):
    """Base class. `output` is a child's output, shown only because it failed."""

    exit_code = 3

    def __init__(self, message: str, hint: str = "", output: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.output = output


class UsageError(CoimportError):
    """Wrong arguments, config or input."""

    exit_code = 2


class IncompleteError(CoimportError):
    """Something could not be built, installed, read or run."""


class MissingToolError(IncompleteError):
    """This machine lacks a compiler, an interpreter or Wine. The hint says how to add it."""


class BuildError(IncompleteError):
    """A project did not produce a wheel."""

    log = ""  # the build's whole output


class UnreadableError(IncompleteError):
    """A wheel or a binary is damaged, or past a limit."""


class NoWheelError(IncompleteError):
    """The index answered, and has no wheel that meets a requirement on the target."""
