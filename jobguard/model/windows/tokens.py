"""The words of a window entry, and a cursor over them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from jobguard.model.times import DATE

DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "fifth": 5, "last": -1, "final": -1}
NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")

_SPELLINGS = {
    "to": "- .. ... to through thru until till til",
    "comma": ", or plus",
    "and": "and & + but",
    "semicolon": ";",
    "slash": "/",
    "colon": ":",
    "from": "from",
    "between": "between",
    "after": "after following",
    "before": "before",
    "every": "every each",
    "of": "of",
    "month": "month monthly",
    "day": "day days",
    "daily": "daily everyday",
    "weekdays": "weekday weekdays",
    "weekends": "weekend weekends",
    "business": "workday workdays businessday businessdays",
    "holidays": "holiday holidays",
    "time": "noon midday midnight",
    "ordinal": " ".join(ORDINALS),
    "number": " ".join(NUMBERS),
    "filler": "the a on at in during within",
}
KINDS = {word: kind for kind, words in _SPELLINGS.items() for word in words.split()}
_PAIRS = {
    ("business", "day"): "business",
    ("working", "day"): "business",
    ("work", "day"): "business",
    ("calendar", "day"): "day",
    ("week", "day"): "weekdays",
    ("week", "end"): "weekends",
    ("every", "day"): "daily",
    ("each", "day"): "daily",
    ("all", "day"): "all day",
    ("public", "holiday"): "holidays",
    ("bank", "holiday"): "holidays",
}
_TOKEN = re.compile(
    rf"(?P<date>{DATE})(?:t(?=\d))?"
    r"|(?P<ordinal>\d\d?(?:st|nd|rd|th)\b)"
    r"|(?P<digits>12(?::00)? ?(?:noon|midnight)|\d+(?: ?: ?\d\d(?!\d)|\.\d+)*(?: ?[ap](?:\.? ?m)?\b)?)"
    r"|(?P<word>(?:first|last)(?=day)|[a-z]+|\.\.\.?|\S)"
)


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    """Where it starts in the entry."""


def weekday_of(word: str) -> int | None:
    """The one weekday that a word begins to spell, in the singular or the plural. Monday is 0."""
    stem = word.removesuffix("s") if len(word) > 2 else word
    fitting = [number for number, name in enumerate(DAY_NAMES) if name.startswith(stem)]
    return fitting[0] if len(fitting) == 1 else None


def tokens_of(text: str) -> Iterator[Token]:
    """Every token of folded text. One that means nothing here has the kind `unknown`."""
    for hyphenated in ("-day", "week-end", "-to-"):
        text = text.replace(hyphenated, hyphenated.replace("-", " "))
    for found in _TOKEN.finditer(text):
        kind = str(found.lastgroup)
        word, start = found[kind], found.start()
        if word == "." and text[:start][-1:].isalpha():  # The end of an abbreviation.
            continue
        if kind == "digits":
            is_number = word.isdecimal() and len(word) not in (3, 4)
            kind = "number" if is_number else "time"
        elif kind == "word":
            kind = KINDS.get(word) or ("unknown" if weekday_of(word) is None else "weekday")
        yield Token(kind, word, start)


class Reader:
    """A place among an entry's tokens. Fillers are gone, and a phrase such as `business days` is one token."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0
        self.tokens: list[Token] = []
        for token in tokens_of(text):
            previous = self.tokens[-1] if self.tokens else None
            if previous and (kind := _PAIRS.get((previous.text, token.text.removesuffix("s")))):
                self.tokens[-1] = Token(kind, f"{previous.text} {token.text}", previous.start)
            elif token.kind != "filler":
                self.tokens.append(token)
        self._end = Token("end", "", len(text))

    def peek(self, ahead: int = 0) -> Token:
        index = self.position + ahead
        return self.tokens[index] if 0 <= index < len(self.tokens) else self._end

    def sees(self, *kinds: str) -> bool:
        """Whether the next tokens are of these kinds, in this order."""
        return all(self.peek(ahead).kind == kind for ahead, kind in enumerate(kinds))

    def next(self) -> Token:
        self.position += 1
        return self.peek(-1)

    def take(self, *kinds: str) -> Token | None:
        """The next token, if it is of any of these kinds."""
        return self.next() if self.peek().kind in kinds else None

    def since(self, token: Token) -> str:
        """The text from a token to the last one taken."""
        last = self.peek(-1)
        return self.text[token.start : last.start + len(last.text)]

    def refusal(self) -> ValueError:
        """The error for a next token that does not belong where it is."""
        from jobguard.model.windows.hints import hint

        return ValueError(hint(self))
