"""The base class of notifiers."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from jobguard.engine.settings import Settings


class Told(NamedTuple):
    """One notice."""

    job: str
    kind: str
    text: str


class Digest(NamedTuple):
    """One message, as text and as the notices that it is made of."""

    server: str
    subject: str
    body: str
    notices: Sequence[Told]


class Notifier(Settings):
    """Sends notices somewhere besides Database Mail. Its settings are never stored or printed."""

    longest_body: ClassVar[int] = 4000
    """The most bytes of UTF-8 that `send` is given as a body. A longer digest comes in several calls."""

    def deliver(self, digest: Digest) -> None:
        """Override this in place of `send` to get each notice's job and kind as fields."""
        rest = digest.body
        while piece := rest.encode()[: self.longest_body].decode(errors="ignore"):  # One notice can be too long.
            self.send(digest.subject, piece)
            rest = rest[len(piece) :]

    def send(self, subject: str, body: str) -> None:
        """Deliver plain text. Raise if that fails, and it is tried again later."""
        raise NotImplementedError("a notifier needs a send method")
