"""Delivers the notices that are meant for a notifier. Database Mail's are delivered by the store."""

from collections.abc import Callable, Sequence
from functools import partial

from jobguard.config.library import Library
from jobguard.engine.isolation import within
from jobguard.model.errors import JobguardError
from jobguard.store.rows import Waiting
from jobguard.store.store import Store

_SEND_SECONDS = 8.0


def deliver(
    store: Store, waiting: Sequence[Waiting], library_of: Callable[[Waiting], Library], server: str
) -> list[str]:
    """Send one message for each notifier, and return what went wrong with any waiting notice."""
    faults = [
        f"A notice could not be mailed: {each.last_error}" for each in waiting if each.last_error and not each.notifier
    ]
    groups: dict[tuple[Library, str], list[Waiting]] = {}
    for notice in waiting:
        if notice.notifier:
            groups.setdefault((library_of(notice), notice.notifier), []).append(notice)
    for (library, name), notices in groups.items():
        titles = [f"{each.job_name}: {each.kind}" for each in notices]
        subject = f"jobguard on {server}: {titles[0] if len(notices) == 1 else f'{len(notices)} notices'}"
        body = "\n\n".join(f"{title}\n{each.body}" for title, each in zip(titles, notices, strict=True))
        fault = None
        try:
            within(_SEND_SECONDS, partial(library.notifier(name).send, subject, body))
        except JobguardError as error:
            fault = f"The notifier '{name}' failed: {error}"
            faults.append(fault)
        store.mark_delivery(notices, fault)
    return list(dict.fromkeys(faults))
