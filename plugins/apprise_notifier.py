"""The `apprise` notifier."""

from jobguard.api import JobguardError, Many, Notifier, Secret, hookimpl


class Apprise(Notifier):
    """Sends notices to chat services and webhooks. It needs the `apprise` extra."""

    kind = "apprise"

    urls: Many[Secret]
    """Apprise URLs, such as `jsons://hooks.example.com/jobguard`."""

    def send(self, subject: str, body: str) -> None:
        try:
            import apprise
        except ImportError:
            raise JobguardError("Apprise is not installed; install jobguard with its 'apprise' extra") from None
        # A URL holds a token, so no message here repeats one.
        sender = apprise.Apprise()
        if not self.urls or not all(sender.add(url.reveal()) for url in self.urls):
            raise JobguardError("one of the urls is not a valid Apprise URL")
        for service in sender:
            if service.overflow_mode == apprise.OverflowMode.UPSTREAM:  # Some take less than `longest_body`.
                service.overflow_mode = apprise.OverflowMode.SPLIT
        if not sender.notify(title=subject, body=body, body_format=apprise.NotifyFormat.TEXT):
            raise JobguardError("a service refused the notice or did not answer")


@hookimpl
def jobguard_notifiers() -> list[type[Notifier]]:
    return [Apprise]
