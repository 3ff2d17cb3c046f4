"""Kinds of day. Each answers for a whole month at once, so that looking a year ahead is cheap."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from functools import lru_cache
from typing import Protocol

_CYCLE = range(2024, 2052)
"""The calendar repeats every 28 years."""


class Month:
    """One month of one year. A set of its days is a number, whose lowest bit is the 1st."""

    def __init__(self, year: int, number: int) -> None:
        self.year, self.number = year, number
        self.first = date(year, number, 1)
        self.length = (date(year + number // 12, number % 12 + 1, 1) - self.first).days
        self.every_day = (1 << self.length) - 1
        self.weekdays = [0] * 7
        """Its Mondays, its Tuesdays, and so on."""
        for offset in range(self.length):
            self.weekdays[(self.first.weekday() + offset) % 7] |= 1 << offset

    def plus(self, months: int) -> "Month":
        years, index = divmod(self.number - 1 + months, 12)
        return month_of(self.year + years, index + 1)


@lru_cache(maxsize=1024)
def month_of(year: int, number: int) -> Month:
    return Month(year, number)


def bit_of(day_of_month: int) -> int:
    return 1 << (day_of_month - 1)


def sample_months(dates: Iterable["Dates"] = ()) -> Iterator[Month]:
    """Months of every shape, and those of the given dates. What happens in none of them never happens."""
    years = {year for each in dates for year in each.years()}
    for year in [*sorted(years), *(year for year in _CYCLE if year not in years)]:
        for number in range(1, 13):
            yield month_of(year, number)


class Days(Protocol):
    def within(self, month: Month) -> int:
        """The days of the month that are of this kind."""


class Weekdays:
    """Days of the week. Monday is 0."""

    def __init__(self, numbers: Iterable[int]) -> None:
        self.numbers = frozenset(numbers)

    def within(self, month: Month) -> int:
        days = 0
        for number in self.numbers:
            days |= month.weekdays[number]
        return days


EVERY_DAY = Weekdays(range(7))
MONDAY_TO_FRIDAY = Weekdays(range(5))
WEEKEND = Weekdays((5, 6))


class Dates:
    """From one date to another, both included."""

    def __init__(self, first: date, last: date) -> None:
        if last < first:
            raise ValueError(f"ends on {last}, before it starts on {first}")
        self.first, self.last = first, last

    def within(self, month: Month) -> int:
        start = max((self.first - month.first).days, 0)
        end = min((self.last - month.first).days + 1, month.length)
        return (1 << end) - (1 << start) if start < end else 0

    def years(self) -> range:
        """The years that it touches, as far as they differ in shape."""
        return range(self.first.year, self.last.year + 1)[: len(_CYCLE) + 1]


class BusinessDays:
    def __init__(self, holidays: Days) -> None:
        self._holidays = holidays

    def within(self, month: Month) -> int:
        return MONDAY_TO_FRIDAY.within(month) & ~self._holidays.within(month)


class OfMonth:
    """Some of each month's days of one kind, by place: 2 is the second, and -1 the last."""

    def __init__(self, counted: Days, places: Iterable[int]) -> None:
        self.counted, self.places = counted, frozenset(places)

    def within(self, month: Month) -> int:
        return _at_places(self.counted.within(month), self.places)


@lru_cache(maxsize=4096)
def _at_places(days: int, places: frozenset[int]) -> int:
    bits = [1 << offset for offset in range(31) if days >> offset & 1]
    return sum(bit for index, bit in enumerate(bits) if index + 1 in places or index - len(bits) in places)


class Shifted:
    """The days that come so many days after certain others, or before them. No shift is as long as a month."""

    def __init__(self, days: Days, shifts: Sequence[int]) -> None:
        self._days, self._shifts = days, shifts

    def within(self, month: Month) -> int:
        previous = month.plus(-1)
        three_months = self._days.within(previous) | self._days.within(month) << previous.length
        if self._shifts[0] < 0:
            three_months |= self._days.within(month.plus(1)) << (previous.length + month.length)
        days = 0
        for shift in self._shifts:
            days |= three_months >> (previous.length - shift)
        return days & month.every_day


class AnyOf:
    def __init__(self, choices: Iterable[Days]) -> None:
        self._choices = tuple(choices)

    def within(self, month: Month) -> int:
        days = 0
        for choice in self._choices:
            days |= choice.within(month)
        return days


class AllOf:
    def __init__(self, conditions: Iterable[Days]) -> None:
        self._conditions = tuple(conditions)

    def within(self, month: Month) -> int:
        days = month.every_day
        for condition in self._conditions:
            days &= condition.within(month)
            if not days:
                break
        return days
