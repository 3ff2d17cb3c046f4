"""Reads one term of a window entry's days.

term     = ["every"] (weekdays | dates | group | of-month | week-of)
weekdays = WEEKDAY [(to | ":") WEEKDAY]                           Mon, Mon-Fri, monday:friday
dates    = date [(to | ":") date]
date     = [WEEKDAY] DATE | DATE WEEKDAY                          Fri 2027-03-05
group    = "daily" | "weekdays" | "weekends" | "business days" | "holidays"
of-month = places {separator places} counted ["of the month"]     first and third Tuesday
places   = ORDINAL [NUMBER | [to] "last" | to ORDINAL]            last 2, second to last, 1st-5th
counted  = WEEKDAY | "day" | "weekday" | "business day"
week-of  = ("after" | "before") of-month                          (Saturday) after second Tuesday
"""

from datetime import date
from typing import NamedTuple

from jobguard.model.times import parse_date
from jobguard.model.windows.days import (
    EVERY_DAY,
    MONDAY_TO_FRIDAY,
    WEEKEND,
    BusinessDays,
    Dates,
    Days,
    OfMonth,
    Shifted,
    Weekdays,
)
from jobguard.model.windows.holiday import Holidays
from jobguard.model.windows.ordinals import read_places
from jobguard.model.windows.tokens import DAY_NAMES, Reader, Token, weekday_of

_GROUPS = {"daily": EVERY_DAY, "weekdays": MONDAY_TO_FRIDAY, "weekends": WEEKEND}
_STARTS = ("every", "weekday", "date", "ordinal", "business", "holidays", *_GROUPS)


class Term(NamedTuple):
    kind: str
    """Terms of one kind make a list, and those of different kinds narrow each other."""
    days: Days
    weekday: int | None = None
    """Its day of the week, if that is always the same."""
    is_range: bool = False
    pieces: tuple[Days, ...] = ()
    """What it was put together from with no more than a space or a colon."""
    text: str = ""
    joint: str = "space"
    """What joins it to the term before: space, slash, comma or semicolon."""


class TermParser:
    def __init__(self, reader: Reader, holidays: Holidays) -> None:
        self._reader, self._holidays = reader, holidays

    def is_next(self) -> bool:
        reader = self._reader
        return reader.peek().kind in _STARTS or reader.sees("after", "ordinal") or reader.sees("before", "ordinal")

    def term(self, *, links: tuple[str, ...] = ("to", "colon"), in_list: bool = False) -> Term:
        """`links` may join the ends of a range. `in_list` says that a weekday here continues a list of them."""
        reader, first = self._reader, self._reader.peek()
        every = reader.take("every")
        if reader.sees("date") or (not in_list and self._sees_weekday_of_date()):
            term = self._dates(links)
        elif reader.sees("weekday"):
            term = self._weekdays(links)
        elif reader.sees("ordinal"):
            term = self._of_month(after_every=bool(every))
        elif reader.sees("after", "ordinal") or reader.sees("before", "ordinal"):
            term = self._week_of()
        else:
            term = self._group()
        return term._replace(text=reader.since(first))

    def _sees_weekday_of_date(self) -> bool:
        """In `Fri 2027-03-01..2027-03-31` the weekday belongs to no one date: it picks the Fridays."""
        reader = self._reader
        starts_range = reader.peek(2).kind in ("to", "colon") and reader.peek(3).kind == "date"
        return reader.sees("weekday", "date") and not starts_range

    def _group(self) -> Term:
        reader = self._reader
        if group := reader.take(*_GROUPS):
            return Term("weekday", _GROUPS[group.kind])
        if reader.take("business"):
            self._take_of_the_month()
            return Term("business day", BusinessDays(self._holidays))
        if not reader.take("holidays"):
            raise reader.refusal()
        if not self._holidays:
            raise ValueError('names holidays, but the policy has no holidays setting, such as holidays = "US"')
        return Term("holiday", self._holidays)

    def _weekdays(self, links: tuple[str, ...]) -> Term:
        reader = self._reader
        first = _weekday(reader.next())
        link = reader.peek().kind
        if link not in links or not reader.sees(link, "weekday") or self._sees_list_with_colons():
            return Term("weekday", Weekdays([first]), first)
        reader.next()
        last = _weekday(reader.next())
        days = Weekdays((first + step) % 7 for step in range((last - first) % 7 + 1))
        return Term("weekday", days, is_range=True, pieces=(Weekdays([first, last]),) if link == "colon" else ())

    def _sees_list_with_colons(self) -> bool:
        """A range has two ends, so `mon:wed:fri` is a list."""
        reader = self._reader
        kind = reader.peek(1).kind
        goes_on = reader.peek(2).kind in ("colon", "to") and reader.peek(3).kind == kind
        goes_back = reader.peek(-2).kind == "colon" and reader.peek(-3).kind == kind
        return reader.sees("colon") and (goes_on or goes_back)

    def _dates(self, links: tuple[str, ...]) -> Term:
        reader = self._reader
        first, pieces = self._date()
        link = reader.peek().kind
        has_end = reader.sees(link, "date") or (link != "colon" and reader.sees(link, "weekday", "date"))
        if link not in links or not has_end or self._sees_list_with_colons():
            return Term("date", Dates(first, first), first.weekday(), pieces=pieces)
        reader.next()
        last, last_pieces = self._date()
        days = Dates(first, last)
        if link == "colon":
            return Term("date", days, is_range=True, pieces=(*pieces, *last_pieces))
        return Term("date", days, is_range=True)

    def _date(self) -> tuple[date, tuple[Days, ...]]:
        """A date, and the date and weekday as they were written."""
        reader = self._reader
        ends_range = reader.peek(-1).kind in ("to", "colon") and reader.peek(-2).kind == "date"
        name = reader.take("weekday")
        day = parse_date(reader.next().text)
        if not name and not ends_range and self._sees_own_weekday(day):
            name = reader.next()
        if not name:
            return day, (Dates(day, day),)
        refuse_wrong_weekday(_weekday(name), day)
        return day, (Dates(day, day), Weekdays([day.weekday()]))

    def _sees_own_weekday(self, day: date) -> bool:
        reader = self._reader
        starts_more = reader.peek(1).kind in ("to", "colon", "slash") and reader.peek(2).kind == "weekday"
        return reader.sees("weekday") and _weekday(reader.peek()) == day.weekday() and not starts_more

    def _week_of(self) -> Term:
        """The seven days after or before a day of the month. The weekday in front picks one of them."""
        reader = self._reader
        follows_weekday = reader.peek(-1).kind in ("weekday", "weekends")
        word = reader.next()
        anchor = self._of_month()
        if not follows_weekday or anchor.is_range:
            raise ValueError(f"has '{reader.since(word)}' out of place; write it as in 'Saturday after second Tuesday'")
        return Term("week", Shifted(anchor.days, range(1, 8) if word.kind == "after" else range(-7, 0)))

    def _of_month(self, *, after_every: bool = False) -> Term:
        reader, first = self._reader, self._reader.peek()
        places, is_range = read_places(reader)
        unit = reader.take("weekday", "day", "weekdays", "business")
        text = reader.since(first)
        says_month = self._take_of_the_month()
        if reader.sees("weekends") and not unit:
            raise ValueError(f"is unclear about which weekend is the {text}; name each day, as in '{text} Saturday'")
        if not unit and not says_month:
            if any(token.kind == "unknown" for token in reader.tokens):
                raise reader.refusal()
            as_weekday = f" or '{text} Tuesday'" if max(map(abs, places)) <= 5 else ""
            raise ValueError(f"does not say {text} what; write '{text} day of the month'{as_weekday}")
        if after_every and not says_month and len(places) == 1 and places[0] > 1:
            raise ValueError(f"is unclear: 'every {text}' may count across months; write '{text} of the month'")
        term, most = self._counted(unit)
        if max(map(abs, places)) > most:
            raise ValueError(f"asks for '{text}', but no month has more than {most}")
        if term.weekday is not None and (reader.sees("after", "ordinal") or reader.sees("before", "ordinal")):
            if places != [1]:
                raise ValueError(f"counts on from another day with '{text}'; write 'Saturday after second Tuesday'")
            return term
        if term.weekday is not None and not says_month:
            self._refuse_second_weekday(text)
        return Term(f"{term.kind} of the month", OfMonth(term.days, places), term.weekday, is_range)

    def _counted(self, unit: Token | None) -> tuple[Term, int]:
        """The days that an ordinal counts, and the most of them that a month has."""
        if not unit or unit.kind == "day":
            return Term("day", EVERY_DAY), 31
        if unit.kind == "weekday":
            return Term("weekday", Weekdays([_weekday(unit)]), _weekday(unit)), 5
        return Term("business day", BusinessDays(self._holidays) if unit.kind == "business" else MONDAY_TO_FRIDAY), 23

    def _refuse_second_weekday(self, text: str) -> None:
        reader = self._reader
        name = reader.peek(1).text
        is_joined = reader.sees("and", "weekday") or reader.sees("slash", "weekday")
        stands_alone = name.endswith("days") or reader.peek(2).kind in ("date", "to", "after", "before", "ordinal")
        if is_joined and not stands_alone:
            place = text.rpartition(" ")[0]
            raise ValueError(f"is unclear about '{name}' after '{text}'; write '{place} {name}' or 'every {name}'")

    def _take_of_the_month(self) -> bool:
        for phrase in (("of", "every", "month"), ("of", "month"), ("every", "month"), ("month",)):
            if self._reader.sees(*phrase):
                self._reader.position += len(phrase)
                return True
        return False


def refuse_wrong_weekday(weekday: int, day: date) -> None:
    if weekday != day.weekday():
        right, wrong = DAY_NAMES[day.weekday()].title(), DAY_NAMES[weekday].title()
        raise ValueError(f"has {wrong} with {day}, which is a {right}; correct one of them, or make them two entries")


def _weekday(token: Token) -> int:
    number = weekday_of(token.text)
    assert number is not None
    return number
