"""One cron entry of a window. croniter reads it; this module steps around its traps."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time

from jobguard.model.ranges import Span
from jobguard.model.text import fold_value

_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")


class Cron:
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
        self._days = "0 0 " + " ".join(fields[2:])
        try:
            expanded = croniter.expand(" ".join(fields))[0]
        except (ValueError, LookupError) as error:
            raise ValueError(f"is not a cron entry ({error})") from None
        try:
            croniter(self._days, datetime(2000, 1, 1)).get_next()
        except ValueError:
            raise ValueError("can never match") from None
        minutes, hours = (
            range(size) if "*" in values else [int(value) for value in values]
            for values, size in zip(expanded, (60, 24), strict=False)
        )
        self._starts = [hour * 3600 + minute * 60 for hour in hours for minute in minutes]

    def spans(self, day: date, *, last_minute: bool) -> Iterator[Span]:
        from croniter import croniter

        if croniter.match(self._days, datetime.combine(day, time())):
            yield from ((start, start + 60) for start in self._starts)

    def __str__(self) -> str:
        return self.text


def _weekday_field(field: str) -> str:
    """Names become numbers, and the last Friday becomes croniter's `L5` however it was spelt."""
    for number, name in enumerate(_WEEKDAYS):
        field = field.replace(name, str(number))
    return re.sub(r"(\d)#?l", r"l\1", field)


def _single(item: str) -> str:
    """croniter reads `9-9` as the whole cycle."""
    found = re.fullmatch(r"0*(\w+)-0*\1(?:/\d+)?", item)
    return found[1] if found else item
