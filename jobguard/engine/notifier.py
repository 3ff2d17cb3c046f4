"""The base class of notifiers."""

from typing import ClassVar

from jobguard.engine.settings import Settings


class Notifier(Settings):
    """Sends notices somewhere besides Database Mail. Its settings are never stored or printed."""

    longest_body: ClassVar[int] = 4000
    """The most bytes of UTF-8 that `send` is given as a body. A longer digest comes in several calls."""

    def send(self, subject: str, body: str) -> None:
        """Deliver plain text. Raise if that fails, and it is tried again later."""
        raise NotImplementedError("a notifier needs a send method")
