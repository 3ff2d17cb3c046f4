"""The base class of notifiers."""

from jobguard.engine.settings import Settings


class Notifier(Settings):
    """Sends notices somewhere besides Database Mail. Its settings are never stored or printed."""

    def send(self, subject: str, body: str) -> None:
        """Deliver plain text. Raise if that fails, and it is tried again later."""
        raise NotImplementedError("a notifier needs a send method")
