"""What a list of terms means: which of them add days, and which narrow each other."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from jobguard.model.windows.days import (
    EVERY_DAY,
    MONDAY_TO_FRIDAY,
    WEEKEND,
    AllOf,
    AnyOf,
    Dates,
    Days,
    Weekdays,
    sample_months,
)
from jobguard.model.windows.holiday import Holidays
from jobguard.model.windows.terms import Term, refuse_wrong_weekday


def days_of(terms: Sequence[Term], holidays: Holidays) -> Days:
    """Terms of one kind are a list. Lists with only a space between are the days that are in all of them."""
    if len(terms) <= 1:
        return terms[0].days if terms else EVERY_DAY
    return AnyOf(_clause_days(clause, holidays) for clause in _clauses(terms))


def is_weekday_name(term: Term) -> bool:
    return term.kind == "weekday" and term.weekday is not None


def _clauses(terms: Sequence[Term]) -> Iterator[list[Term]]:
    """The runs of terms that have no bearing on each other."""
    clause = [terms[0]]
    for previous, term in pairwise(terms):
        if _starts_afresh(previous, term):
            yield clause
            clause = []
        clause.append(term)
    yield clause


def _starts_afresh(previous: Term, term: Term) -> bool:
    if term.joint == "space":
        return False
    if term.joint == "semicolon" or term.kind != previous.kind:
        return True
    return term.joint == "comma" and (_stands_alone(previous) or _stands_alone(term))


def _stands_alone(term: Term) -> bool:
    """`weekdays, Sunday first 7 days` narrows only the Sundays, but `Sat, Sun first 7 days` narrows both."""
    if isinstance(term.days, Weekdays):
        return term.days.numbers in (EVERY_DAY.numbers, MONDAY_TO_FRIDAY.numbers, WEEKEND.numbers)
    return not term.is_range


def _clause_days(clause: list[Term], holidays: Holidays) -> Days:
    lists = [list(terms) for _, terms in groupby(clause, key=lambda term: term.kind)]
    if len(lists) == 1:
        return AnyOf(term.days for term in clause)
    _refuse_if_unclear(lists)
    days = AllOf(AnyOf(term.days for term in terms) for terms in lists)
    dates = [term.days for term in clause if isinstance(term.days, Dates)]
    if not any(days.within(month) for month in sample_months(dates or holidays.dates)):
        if len(clause) == 2:
            _refuse_wrong_date(*sorted(clause, key=lambda term: term.kind))
        names = " and ".join(f"'{_text(terms)}'" for terms in lists)
        raise ValueError(
            f"asks for days that are both {names}, and none can be; for either, put a comma between them "
            "and write each in full, as in 'last Sat, last Sun'"
        )
    return days


def _refuse_if_unclear(lists: list[list[Term]]) -> None:
    if len({terms[0].kind for terms in lists}) < len(lists):
        raise ValueError("is unclear about which days go together; make each set of days its own entry")
    for terms in lists:
        for previous, term in pairwise(terms):
            if term.joint == "comma" and not (is_weekday_name(previous) and is_weekday_name(term)):
                other = next(each for each in lists if each is not terms)
                raise ValueError(
                    f"is unclear about whether '{_text(other)}' goes with both '{previous.text}' and '{term.text}'; "
                    "put a slash between them if it does, or make them two entries"
                )


def _refuse_wrong_date(dated: Term, named: Term) -> None:
    if isinstance(dated.days, Dates) and not dated.is_range and named.kind == "weekday" and named.weekday is not None:
        refuse_wrong_weekday(named.weekday, dated.days.first)


def _text(terms: list[Term]) -> str:
    return "/".join(term.text for term in terms)[:60]
