"""Installing and uninstalling."""

from contextlib import suppress

from jobguard.model.errors import JobguardError
from jobguard.model.times import parse_zone
from jobguard.setup.launcher import quoted
from jobguard.store.backend import Call
from jobguard.store.store import Store


def configuration(
    sweep_command: str | None = None,
    timezone: str | None = None,
    operator: str | None = None,
    mail_profile: str | None = None,
    retention_days: int | None = None,
    python: str | None = None,
) -> Call:
    """A setting that is None keeps the value that it has. With `python`, every step is made to start that one."""
    try:
        timezone = timezone and parse_zone(timezone).key
    except ValueError as error:
        raise JobguardError(f"The time zone '{timezone}' {error}") from None
    arguments = {"timezone": timezone, "operator": operator, "mail_profile": mail_profile}
    steps = {"sweep_command": sweep_command, "python": python and quoted(python)}
    return Call("jobguard.configure", arguments | steps | {"retention_days": retention_days})


def install(store: Store, configure: Call) -> None:
    """Unless it was given, the time zone becomes the server's own, or else one that fits its clock."""
    store.backend.install(configure)
    server = store.snapshots()[0]
    fitting = getattr(server.zone, "key", None)
    if configure.arguments["timezone"] and server.timezone != fitting:
        raise JobguardError(
            f"jobguard is installed, but {server.timezone} does not fit the server's clock and is not used. "
            "Run `jobguard install` again with the right --timezone."
        )
    if server.timezone is None or server.timezone != fitting:
        with suppress(ValueError):
            fitting = parse_zone(store.backend.timezone() or "").key
        store.backend.call("jobguard.configure", timezone=fitting)


def releasing(discard: bool) -> Call:
    return Call("jobguard.release", {"discard": discard})
