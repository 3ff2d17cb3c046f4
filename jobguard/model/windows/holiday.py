"""A window's holidays: those of countries and regions, and dates."""

import re
from collections.abc import Container
from datetime import date
from functools import cache

from jobguard.model.text import fold, fold_value
from jobguard.model.times import DATE, parse_date
from jobguard.model.windows.days import AnyOf, Dates, Month, bit_of

_DATES = rf"({DATE})(?: ?(?:-|\.\.\.?|to|through|thru|until|till) ?({DATE}))?"


class Holidays:
    """The days named by country codes (`US`, `DE-BY`), dates and ranges of dates. Observed days count."""

    def __init__(self, *texts: str) -> None:
        self.dates: list[Dates] = []
        self._countries: dict[str, Container[date]] = {}
        self._months: dict[date, int] = {}
        for text in texts:
            for item in map(str.strip, fold_value(text).split(",")):
                if item[:1].isalpha():
                    self._countries[item] = _country(item)
                else:
                    self.dates.append(_dates(item))

    def __bool__(self) -> bool:
        return bool(self.dates or self._countries)

    def within(self, month: Month) -> int:
        if month.first not in self._months:
            days = AnyOf(self.dates).within(month)
            for country in self._countries.values():
                numbers = range(1, month.length + 1)
                days |= sum(bit_of(number) for number in numbers if month.first.replace(day=number) in country)
            self._months[month.first] = days
        return self._months[month.first]


def _dates(text: str) -> Dates:
    found = re.fullmatch(_DATES, text)
    if not found:
        raise ValueError("is not a country code such as US or DE-BY, a date such as 2027-12-24, or a range of dates")
    return Dates(parse_date(found[1]), parse_date(found[2] or found[1]))


@cache
def _country(text: str) -> Container[date]:
    import holidays
    from holidays.registry import COUNTRIES

    code, _, region = (part.strip() for part in text.replace("_", "-").partition("-"))
    code = code.upper()
    if not any(code in codes for _, *codes in COUNTRIES.values()):
        by_name = {name.replace("_", " "): codes[0] for name, (_, *codes) in COUNTRIES.items()}
        hint = f"; did you mean '{by_name[text]}'?" if text in by_name else " such as US or DE-BY"
        raise ValueError(f"names '{code:.40}', which is not a country code{hint}")
    country = holidays.country_holidays(code)
    if "-" not in text and "_" not in text:
        return country
    regions = {fold(each): each for each in country.subdivisions}
    regions |= {fold(alias): each for alias, each in country.subdivisions_aliases.items()}
    if region not in regions:
        choices = f"its regions are {', '.join(country.subdivisions)}" if regions else "give the country alone"
        raise ValueError(f"names '{region.upper():.40}', which is not a region of {code}; {choices}")
    return holidays.country_holidays(code, subdiv=regions[region])
