"""Delivers the notices that are meant for a notifier. Database Mail's are delivered by the store."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from jobguard.config.library import Library
from jobguard.engine.isolation import TooSlowError, within
from jobguard.engine.notifier import Digest, Notifier, Told
from jobguard.engine.secrets import hiding_secrets
from jobguard.model.errors import JobguardError
from jobguard.store.rows import Waiting
from jobguard.store.store import Store

_SEND_SECONDS, _SECONDS_FOR_ONE_NOTIFIER = 8.0, 15.0
_MOST_REFUSALS = 3


def deliver(
    store: Store, waiting: Sequence[Waiting], library_of: Callable[[Waiting], Library], server: str
) -> list[str]:
    """Send each notifier its digest, and return what went wrong with any waiting notice."""
    faults = [
        f"A notice could not be mailed: {each.last_error}" for each in waiting if each.last_error and not each.notifier
    ]
    groups: dict[tuple[Library, str], list[Waiting]] = {}
    for notice in waiting:
        if notice.notifier:
            groups.setdefault((library_of(notice), notice.notifier), []).append(notice)
    for (library, name), notices in groups.items():
        for part, error in _send_digest(library, name, notices, server):
            fault = error and f"The notifier '{name}' failed: {error}"
            faults += [fault] if fault else []
            store.mark_delivery(part, fault or None)
    return list(dict.fromkeys(faults))


def _send_digest(
    library: Library, name: str, notices: list[Waiting], server: str
) -> Iterator[tuple[list[Waiting], str | None]]:
    """Yields the notices of each message with its error. What is not reached waits for the next sweep."""
    try:
        notifier = library.notifier(name)
    except JobguardError as error:
        yield notices, str(error)
        return
    refusals, deadline = 0, time.monotonic() + _SECONDS_FOR_ONE_NOTIFIER
    # One that was refused before goes last, so that it cannot keep the others waiting.
    for part in _parts(sorted(notices, key=lambda each: each.last_error is not None), notifier.longest_body):
        try:
            _send(notifier, part, server)
            yield part, None
        except JobguardError as error:
            yield part, hiding_secrets(str(error), notifier)
            refusals += _MOST_REFUSALS if isinstance(error, TooSlowError) else 1
        if refusals >= _MOST_REFUSALS or time.monotonic() > deadline:
            return


def _parts(notices: Sequence[Waiting], most_bytes: int) -> Iterator[list[Waiting]]:
    part: list[Waiting] = []
    for notice in notices:
        if part and len(_body([*part, notice]).encode()) > most_bytes:
            yield part
            part = []
        part.append(notice)
    yield part


def _send(notifier: Notifier, part: Sequence[Waiting], server: str) -> None:
    subject = f"jobguard on {server}: {_title(part[0]) if len(part) == 1 else f'{len(part)} notices'}"
    digest = Digest(server, subject, _body(part), [Told(each.job_name, each.kind, each.body) for each in part])
    within(_SEND_SECONDS, partial(notifier.deliver, digest), type(notifier).__module__)


def _title(notice: Waiting) -> str:
    return f"{notice.job_name}: {notice.kind}"


def _body(notices: Sequence[Waiting]) -> str:
    return "\n\n".join(f"{_title(each)}\n{each.body}" for each in notices)
