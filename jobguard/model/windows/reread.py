"""Which window entries mean something else than they did in jobguard 0.1, so that `install` can name them."""

import re
from collections.abc import Callable, Sequence

from jobguard.model.text import fold
from jobguard.model.times import TIME
from jobguard.model.windows.calendar import Part, seconds_by_days, seconds_on
from jobguard.model.windows.days import EVERY_DAY, AnyOf, Dates, Days, sample_months
from jobguard.model.windows.ranges import Hours
from jobguard.model.windows.rules import Rule, parts_of
from jobguard.model.windows.terms import Term
from jobguard.model.windows.tokens import Token, tokens_of

_END = Token("end", "", 0)
_PLAIN_WORDS = {",", ";", "/", "&", ":", "and", "daily", "everyday", "weekday", "weekdays", "weekend", "weekends"}


def changed_meaning(entry: Hours, *, deny: bool) -> str | None:
    """A phrase that follows the entry, if 0.1 accepted it and it covered other times then."""
    if not _may_differ(entry, deny=deny) or not _was_accepted(entry):
        return None
    terms = [term for rule in entry.rules for term in rule.terms]
    dates = [days for term in terms for days in (term.days, *term.pieces) if isinstance(days, Dates)]

    def parts(days: Callable[[Rule], Days], *, to_day_end: bool) -> list[Part]:
        found: list[Part] = []
        for rule in entry.rules:
            ends = [each.end(last_minute=not deny) if to_day_end else each.closes for each in rule.ranges]
            found += parts_of(days(rule), [(each.opens, end) for each, end in zip(rule.ranges, ends, strict=True)])
        return found

    # From the meaning in 0.1 to today's, one change at a time.
    old = parts(_any_piece, to_day_end=not deny)
    with_ranges = parts(_any_range, to_day_end=not deny)
    with_both = parts(lambda rule: rule.days, to_day_end=not deny)
    new = parts(lambda rule: rule.days, to_day_end=True)
    if not _differ(old, new, dates):
        return None
    changes = [
        ("now means the whole range of days, not just its two ends", old, with_ranges),
        ("now means the days that are both", with_ranges, with_both),
        ("now lasts to the end of the day", with_both, new),
    ]
    return ", and ".join(phrase for phrase, before, after in changes if _differ(before, after, dates))


def _may_differ(entry: Hours, *, deny: bool) -> bool:
    """A quick test that spares most entries the comparison."""
    for rule in entry.rules:
        if len({term.kind for term in rule.terms}) > 1 or any(len(term.pieces) > 1 for term in rule.terms):
            return True
        if any(term.is_range and term.pieces for term in rule.terms):
            return True
        if deny and any(each.ends_at_2359 for each in rule.ranges):
            return True
    return False


def _pieces(term: Term) -> Sequence[Days]:
    return term.pieces or [term.days]


def _any_piece(rule: Rule) -> Days:
    """In 0.1, a space or a colon between days was as good as a comma."""
    return AnyOf(days for term in rule.terms for days in _pieces(term)) if rule.terms else EVERY_DAY


def _any_range(rule: Rule) -> Days:
    return AnyOf([_any_piece(rule), *(term.days for term in rule.terms)])


def _differ(one: list[Part], other: list[Part], dates: list[Dates]) -> bool:
    for month in sample_months(dates):
        ones, others = seconds_by_days(one, month), seconds_by_days(other, month)
        days = range(1, month.length + 1)
        if ones != others and any(seconds_on(day, ones) != seconds_on(day, others) for day in days):
            return True
    return False


def _was_accepted(entry: Hours) -> bool:
    """Whether the entry uses only words that 0.1 knew, each in a place where it knew them."""
    text = fold(entry.text)
    tokens = [_END, *tokens_of(text), _END]
    # Spellings that the tokens do not show: `mon..fri`, `last day22:00`, and words with a hyphen in them.
    if re.search(r"[a-z]\.\.(?!\.)|(?:first|last) ?\d* ?days?\d|-day|week-end|-to-", text):
        return False
    dated_ranges = [term.text for rule in entry.rules for term in rule.terms if term.kind == "date" and term.is_range]
    if any(token.kind == "to" for each in dated_ranges if _has_weekday(each) for token in tokens_of(each)):
        return False
    return all(_was_known(*three) for three in zip(tokens, tokens[1:], tokens[2:], strict=False))


def _has_weekday(text: str) -> bool:
    return any(token.kind == "weekday" for token in tokens_of(text))


def _was_known(before: Token, token: Token, after: Token) -> bool:
    match token.kind:
        case "date":
            return True
        case "weekday":
            return len(token.text) >= 3
        case "time":
            return bool(re.fullmatch(TIME, token.text)) and "to" in (before.kind, after.kind)
        case "to" if before.kind == "time":
            return after.kind == "time" and token.text in ("-", "to")
        case "to":
            is_known = token.text not in ("until", "till", "til")
            return is_known and before.kind == after.kind and before.kind in ("weekday", "date")
        case "from":
            return after.kind == "time"
        case "ordinal":
            return token.text in ("first", "last") and (after.kind == "day" or after.text.isdecimal())
        case "number":
            return token.text.isdecimal() and after.kind == "day"
        case "day":
            return before.kind in ("ordinal", "number") or (before.text, token.text) == ("every", "day")
        case "of":
            return before.kind == "day"
        case "every" | "filler":
            in_of_the_month = before.kind == "of" and token.text in ("the", "each", "every")
            return in_of_the_month or (token.text, after.text) == ("every", "day")
        case "month":
            return token.text == "month" and before.kind in ("of", "every", "filler")
    return token.text in _PLAIN_WORDS
