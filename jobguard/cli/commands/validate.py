"""`jobguard validate`."""

import sys
from argparse import ArgumentParser, Namespace
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple

from jobguard.cli import connection
from jobguard.cli.output import inert, print_json
from jobguard.cli.targets import named_targets
from jobguard.config import sources
from jobguard.config.library import Library
from jobguard.engine.catalog import Catalog
from jobguard.engine.isolation import isolated
from jobguard.engine.policy import Policy
from jobguard.model.errors import JobguardError
from jobguard.model.snapshot import Server
from jobguard.model.text import count
from jobguard.model.times import show
from jobguard.model.windows.calendar import LOOK_AHEAD
from jobguard.model.windows.openings import Opening, next_openings
from jobguard.store.store import Store

_STRETCHES_SHOWN = 5


class _Outlook(NamedTuple):
    """When one policy next lets work start."""

    name: str
    mode: str
    zone: tzinfo
    whose_zone: str
    now: datetime
    openings: list[Opening]
    error: str | None = None

    @property
    def is_always_open(self) -> bool:
        return self.openings == [Opening(self.now, None)]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="policy files or folders")
    parser.add_argument("--show", action="store_true", help="print each window's next open stretches")
    parser.epilog = (
        "It needs no server. Given one, it checks its policy tables too, and with no PATH its policy folder."
    )


def run(args: Namespace) -> int:
    found = {source.name: source for path in args.paths for source in sources.from_path(path)}
    server = None
    if named_targets(args):
        server = Store(connection.open_backend(args)).snapshots()[0]
        if server.policy_path and not args.paths:
            found = {source.name: source for source in sources.from_path_in_time(server.policy_path)}
        found |= {source.name: source for source in sources.from_rows(server.policy_rows, server.window_rows)}
    elif not found:
        raise JobguardError(
            f"There is no *.toml file in {' or '.join(args.paths)}." if args.paths else "Name a policy file or folder."
        )
    catalog = Catalog()
    catalog.load_all()
    library = Library(found.values(), catalog)
    problems = library.problems()
    outlooks = _outlooks(library, server) if args.show else []
    if args.json:
        policies = {
            entry.name: policy.model_dump(mode="json", by_alias=True) | {"kind": policy.kind}
            for entry, policy in library.policies()
        }
        windows = {"windows": {each.name: _as_json(each) for each in outlooks}} if args.show else {}
        print_json({"valid": not problems, "problems": problems, "policies": policies} | windows)
        return 1 if problems else 0
    if problems:
        print(*map(inert, problems), sep="\n", file=sys.stderr)
    else:
        number = len(library.entries)
        print(f"Valid: {number:,} {'policy' if number == 1 else 'policies'} in {count(len(found), 'source')}.")
        if args.show and not outlooks:
            print("No policy in force has a window.")
    for outlook in outlooks:
        _print_outlook(outlook)
    return 1 if problems else 0


def _outlooks(library: Library, server: Server | None) -> list[_Outlook]:
    now = (server.now if server else datetime.now(UTC)).replace(microsecond=0)
    zone, whose = (server.zone, "the server's") if server else (_local_zone(now), "this machine's")
    outlooks = [_outlook(entry.name, policy, now, zone, whose) for entry, policy in library.policies()]
    return [each for each in outlooks if each]


def _local_zone(now: datetime) -> tzinfo:
    from tzlocal import get_localzone

    try:
        return get_localzone()
    except (ValueError, LookupError):
        return now.astimezone().tzinfo or UTC


def _outlook(name: str, policy: Policy, now: datetime, zone: tzinfo, whose: str) -> _Outlook | None:
    def ask() -> list[Opening] | None:
        return next_openings(lambda start, end: policy.open_times(start, end, zone), now, _STRETCHES_SHOWN)

    outlook = _Outlook(name, policy.mode, zone, whose, now, [])
    if isinstance(own_zone := getattr(policy, "timezone", None), tzinfo):
        outlook = outlook._replace(zone=own_zone, whose_zone="the policy's")
    try:
        openings = isolated(type(policy).__module__, ask)
    except JobguardError as error:
        return outlook._replace(error=f"the plugin {type(policy).__module__} failed: {error}")
    return None if openings is None else outlook._replace(openings=openings)


def _as_json(outlook: _Outlook) -> dict[str, object]:
    def written(moment: datetime | None) -> str | None:
        return moment.astimezone(outlook.zone).isoformat(timespec="seconds") if moment else None

    return {
        "timezone": str(outlook.zone),
        "always_open": outlook.is_always_open,
        "open": [{"opens": written(opens), "closes": written(closes)} for opens, closes in outlook.openings],
        "error": outlook.error,
    }


def _print_outlook(outlook: _Outlook) -> None:
    def written(moment: datetime) -> str:
        return f"{moment.astimezone(outlook.zone):%a} {show(moment, outlook.zone)}"

    observing = " (observing)" if outlook.mode == "observe" else ""
    print(f"\n{inert(outlook.name)}{observing}, in {outlook.zone} ({outlook.whose_zone} time zone):")
    look_ahead = f"the next {LOOK_AHEAD.days} days"
    if outlook.error:
        print(f"  not known: {inert(outlook.error)}")
    elif outlook.is_always_open:
        print(f"  always open in {look_ahead}")
    elif not outlook.openings:
        print(f"  never opens in {look_ahead}")
    else:
        for opens, closes in outlook.openings:
            start = "now" if opens == outlook.now else written(opens)
            print(f"  open from {start} until {written(closes) if closes else f'beyond {look_ahead}'}")
