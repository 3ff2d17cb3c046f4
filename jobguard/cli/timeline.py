"""Prints what came of a scenario."""

from collections.abc import Iterator
from datetime import datetime
from itertools import groupby
from typing import Any

from jobguard.cli.output import inert
from jobguard.embedded.scenario import Scenario
from jobguard.model.text import count

_STYLES = {
    "succeeded": "green",
    "failed": "red",
    "stopped": "red",
    "skipped": "blue",
    "guard_error": "magenta",
    "notice": "yellow",
}


def print_timeline(scenario: Scenario, report: dict[str, Any]) -> None:
    from rich.console import Console

    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    if scenario.settings.description:
        console.print(inert(scenario.settings.description), style="bold")
    by_job: dict[str, tuple[list[Any], list[Any]]] = {name: ([], []) for name in report["jobs"]}
    for position, kind in enumerate(("runs", "notices")):
        for each in report[kind]:
            by_job[each["job"]][position].append(each)
    for name, job in report["jobs"].items():
        runs, notices = by_job[name]
        state = "enabled" if job["enabled"] else "disabled"
        ending = state if job["exists"] else "deleted"
        console.print(inert(f"  {name}: {count(len(runs), 'start')}; at the end it is {ending}"))
        lines = [
            *_stretches(runs),
            *((n["at"], n["at"], "notice", f"{n['kind']}, to {n['to']}: {n['text']}") for n in notices),
        ]
        for first, last, kind, text in sorted(lines, key=lambda line: datetime.fromisoformat(line[0])):
            console.print(inert(f"    {_when(first, last):<30} {kind:<11} {text}".rstrip()), style=_STYLES[kind])
    if requests := sorted(each["status"] for each in report["requests"]):
        totals = ", ".join(f"{len(list(group))} {status}" for status, group in groupby(requests))
        schedules = ", ".join(
            f"{name} is {'on' if each['enabled'] else 'off'}" for name, each in report["schedules"].items()
        )
        console.print(inert(f"  Requests: {totals}. Schedule {schedules}."))
    console.print()


def _stretches(runs: list[dict[str, Any]]) -> Iterator[tuple[str, str, str, str]]:
    """One line for each stretch of runs that came to the same."""
    for (result, alerted, reason), group in groupby(runs, key=_likeness):
        alike = list(group)
        words = [count(len(alike), "run"), *(["alerted" if alerted else "no alert"] if result == "failed" else [])]
        yield (alike[0]["start"], alike[-1]["start"], result, ", ".join(words) + (f". {reason}" if reason else ""))


def _likeness(run: dict[str, Any]) -> tuple[str, bool, str | None]:
    is_telling = run["result"] in ("skipped", "guard_error") or "by the sweep" in (run["header"] or "")
    return run["result"], run["alerted"], run["header"] if is_telling else None


def _when(first_text: str, last_text: str) -> str:
    first, last = datetime.fromisoformat(first_text), datetime.fromisoformat(last_text)
    start = f"{first:%a %d %b %H:%M}"
    if first == last:
        return start
    return f"{start} to {last:%H:%M}" if first.date() == last.date() else f"{start} to {last:%a %H:%M}"
