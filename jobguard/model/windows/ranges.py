"""One entry of a window, such as `Mon-Wed 08:00-17:00, 20:00-02:00`."""

from collections.abc import Iterator

from jobguard.model.text import fold_value
from jobguard.model.windows.calendar import Part, PartedEntry
from jobguard.model.windows.holiday import Holidays


class Hours(PartedEntry):
    """Days, time ranges, both, or a span. A range that passes midnight belongs to the day it starts on."""

    def __init__(self, text: str, holidays: Holidays | None = None) -> None:
        from jobguard.model.windows.grammar import parse  # Only a check of a job that has a window needs it.

        self.text = text
        self.rules = parse(fold_value(text), holidays or Holidays())

    def parts(self, *, last_minute: bool) -> Iterator[Part]:
        for rule in self.rules:
            yield from rule.parts(last_minute=last_minute)

    def __str__(self) -> str:
        return self.text
