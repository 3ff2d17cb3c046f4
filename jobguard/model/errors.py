"""The errors that reach a user as one plain message."""


class JobguardError(Exception):
    """A fault whose message names the cause and, where there is one, the cure."""


class ConflictError(JobguardError):
    """The job's state changed between the snapshot and the commit."""


class NoMatchError(JobguardError):
    """A command's selection has no job on this server."""

    def __init__(self, summary: str, advice: str = ".", pattern: str | None = None) -> None:
        """`pattern` is the name that matches nothing, if one is to blame."""
        super().__init__(summary + advice)
        self.summary, self.pattern = summary, pattern


class UnreachableError(JobguardError):
    """The server could not be reached, or stopped answering."""


def describe(error: BaseException) -> str:
    """One line about any exception, naming its type unless it was written for users."""
    text = " ".join(str(error).split())
    if isinstance(error, JobguardError):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
