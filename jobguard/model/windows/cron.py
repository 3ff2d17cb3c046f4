"""One cron entry of a window. croniter reads it; this module steps around its traps."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from jobguard.model.text import fold_value
from jobguard.model.windows.calendar import Part, PartedEntry, seconds_between
from jobguard.model.windows.days import EVERY_DAY, AllOf, AnyOf, Days, Month, OfMonth, Weekdays, bit_of, sample_months

_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")


class Cron(PartedEntry):
    """Five fields, with `L` and `#`. It covers the minutes that it names."""

    def __init__(self, text: str) -> None:
        from croniter import croniter

        self.text = text
        fields = re.sub(r" ?([,/#-]) ?", r"\1", fold_value(text)).replace("?", "*").split()
        if len(fields) != 5:
            raise ValueError("needs five fields: minute, hour, day of month, month and weekday")
        if re.search(r"\b[hr]\b", " ".join(fields)):
            raise ValueError("uses a hashed or random field, which names no fixed minute")
        if fields[2] != "*" and fields[4] != "*":
            raise ValueError(
                "restricts both day of month and weekday, which cron reads as either one; "
                "the first Tuesday is 'tue#1' in the weekday field"
            )
        fields[4] = _weekday_field(fields[4])
        fields = [",".join(map(_single, field.split(","))) for field in fields]
        try:
            read = croniter(" ".join(fields))
        except (ValueError, LookupError) as error:
            raise ValueError(f"is not a cron entry ({error})") from None
        minutes, hours, _, months, _ = read.expanded
        self._days = AllOf([_Months(_numbers(months, range(1, 13))), _days_of_month(read), _days_of_week(read)])
        if not any(self._days.within(month) for month in sample_months()):
            raise ValueError("can never match")
        each_hour = sum(seconds_between(minute * 60, minute * 60 + 60) for minute in _numbers(minutes, range(60)))
        self._seconds = sum(each_hour << (hour * 3600) for hour in _numbers(hours, range(24)))

    def parts(self, *, last_minute: bool) -> Iterator[Part]:
        yield Part(self._days, self._seconds)

    def __str__(self) -> str:
        return self.text


class _Months:
    def __init__(self, numbers: set[int]) -> None:
        self._numbers = numbers

    def within(self, month: Month) -> int:
        return month.every_day if month.number in self._numbers else 0


class _NearestWeekday:
    """`15W`: the day from Monday to Friday that is nearest to the 15th, within the month."""

    def __init__(self, number: int) -> None:
        self._number = number

    def within(self, month: Month) -> int:
        number = min(self._number, month.length)
        weekday = month.first.replace(day=number).weekday()
        if weekday == 5:
            number += 2 if number == 1 else -1
        elif weekday == 6:
            number += -2 if number == month.length else 1
        return bit_of(number)


def _numbers(values: Iterable[Any], everything: range) -> set[int]:
    return set(everything) if "*" in values else {int(value) for value in values}


def _places(values: Iterable[Any]) -> list[int]:
    return [-1 if value == "l" else int(value) for value in values]


def _days_of_month(read: Any) -> Days:
    if read.nearest_weekday:
        return AnyOf(map(_NearestWeekday, read.nearest_weekday))
    return EVERY_DAY if "*" in read.expanded[2] else OfMonth(EVERY_DAY, _places(read.expanded[2]))


def _days_of_week(read: Any) -> Days:
    def weekdays(values: Iterable[Any]) -> list[int]:
        return [(number - 1) % 7 for number in _numbers(values, range(7))]  # Cron counts from Sunday.

    if not read.nth_weekday_of_month:
        return Weekdays(weekdays(read.expanded[4]))
    return AnyOf(
        OfMonth(Weekdays([weekday]), _places(places))
        for value, places in read.nth_weekday_of_month.items()
        for weekday in weekdays([value])
    )


def _weekday_field(field: str) -> str:
    """Names become numbers, and the last Friday becomes croniter's `L5` however it was spelt."""
    for number, name in enumerate(_WEEKDAYS):
        field = field.replace(name, str(number))
    return re.sub(r"(\d)#?l", r"l\1", field)


def _single(item: str) -> str:
    """croniter reads `9-9` as the whole cycle."""
    found = re.fullmatch(r"0*(\w+)-0*\1(?:/\d+)?", item)
    return found[1] if found else item
