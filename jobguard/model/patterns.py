"""A job's or a category's name as a policy or a command gives it, with `*` and `?` as wildcards."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from jobguard.model.text import fold, matches

JobsCalled = Callable[[str], Sequence[str]]
"""Gives the names of the server's jobs that are called so, in any letter case."""
LIKE_HINT = "looks like a LIKE pattern; write * for any text and ? for any one character, be it a % or a bracket"
_PERCENTAGE = r"(?<![\w.])(?:100|\d\d?)(?:\.\d+)?%(?!\w)"
_CHARACTER_CLASS = r"\[(?:\^?(?:\w-\w)+|\^\w|_)\]"
_folded = lru_cache(maxsize=256)(fold)


class Pattern(NamedTuple):
    text: str
    folded: str

    @classmethod
    def of(cls, text: str) -> "Pattern":
        return cls(text.strip(), fold(text))

    def fits(self, name: str) -> bool:
        """Letter case, spacing and the kind of dash make no difference."""
        return matches(self.folded, _folded(name))

    def selects(self, name: str, jobs_called: JobsCalled) -> bool:
        """`fits`, unless this is more exactly the name of another job. A `*` is a wildcard whatever jobs there are."""
        if not self.fits(name):
            return False
        if name == self.text or "*" in self.text:
            return True
        called_so = jobs_called(self.text)
        return not called_so or (name in called_so and self.text not in called_so)


def looks_like_sql(text: str) -> bool:
    """Whether a pattern seems to be written for LIKE. The % of `Top 10% report` is a percentage."""
    has_percent = "%" in text and "%" in re.sub(_PERCENTAGE, "", text)
    return has_percent or ("[" in text and re.search(_CHARACTER_CLASS, text) is not None)


def jobs_among(names: Iterable[str]) -> JobsCalled:
    by_lower_case: dict[str, list[str]] = {}
    for name in names:
        by_lower_case.setdefault(name.lower(), []).append(name)
    return lambda name: by_lower_case.get(name.lower(), ())
