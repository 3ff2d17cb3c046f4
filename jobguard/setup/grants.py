"""Finds the grants that are missing for jobs, submitters and readers."""

from collections.abc import Sequence

from jobguard.config.selector import Selector, chosen
from jobguard.model.errors import JobguardError
from jobguard.runtime.gather import Gatherer
from jobguard.runtime.guard import Guard
from jobguard.setup.attach import Options, with_header_chosen
from jobguard.setup.rights import Rights
from jobguard.store.backend import Access


def missing_grants(
    guard: Guard,
    selector: Selector | None,
    proxy: str | None = None,
    *,
    submitter: str | None = None,
    methods: Sequence[str] = (),
    reader: str | None = None,
    sql_header: bool | None = None,
) -> list[Access]:
    """With nothing named: for every job that has a header or that a policy selects."""
    _, snapshots = guard.store.snapshots(every_job=True)
    gatherer = Gatherer(guard.store, snapshots)
    facts = guard.store.access()
    rights = Rights(facts)
    grants: list[Access] = []

    def add(more: list[Access]) -> None:
        rights.add(more)
        grants.extend(more)

    if selector:
        snapshots = chosen(snapshots, selector)
    elif submitter or reader:
        snapshots = []
    else:
        snapshots = [s for s in snapshots if (s.enrolment.header if s.enrolment else guard.select(s).policies)]
    for snapshot in snapshots:
        job, recorded_proxy = snapshot.job, snapshot.enrolment.proxy if snapshot.enrolment else None
        try:
            in_sql = bool(with_header_chosen(snapshot, Options(header=True, sql_header=sql_header)).sql_header)
            selection = guard.gathered(snapshot, gatherer)
            add(rights.missing_for_job(job, proxy or recorded_proxy, selection, sql_header=in_sql))
        except JobguardError as error:
            raise JobguardError(f"{job.name}: {error}") from None
    if submitter:
        known = {each.target.lower(): each.target for each in facts if each.kind == "method"}
        if not methods:
            raise JobguardError("Name the methods that the submitter may use, with --method.")
        if unknown := [each for each in methods if each.lower() not in known]:
            raise JobguardError(f"There is no method '{unknown[0]}'. Attach its job first.")
        add(rights.missing_for_submitter(submitter, [known[each.lower()] for each in methods]))
    if reader:
        add(rights.missing_for_reader(reader))
    return rights.as_users(grants)
