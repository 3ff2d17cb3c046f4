"""Reads a window entry.

entry  = item {[separator] item}
item   = span | times | ["from" | "between"] term                (terms.py reads a term)
span   = ["from" | "between" | "after"] point link point         Fri 18:00 - Mon 06:00
point  = term {term} TIME | TIME term {term}
times  = ["from" | "between" | "after"] TIME link TIME           9am-5pm, after 10pm and before 5am
       | ("from" | "after") TIME
       | ("before" | "until") TIME [["and"] "after" TIME]
       | "all day"
link   = to | "and" (only after "between") | ["and"] "before"
to     = "-" | ".." | "to" | "through" | "until"

A span stands alone. Other days and times form groups, and whichever comes first opens each group:
`Mon 8am-5pm, Tue 9am-1pm`, or `8am-5pm Mon, 9am-1pm Tue`.
"""

from jobguard.model.windows.clock import (
    ALL_DAY,
    END_OF_DAY,
    START_OF_DAY,
    Clock,
    TimeRange,
    open_ended,
    read_clock,
    time_range,
)
from jobguard.model.windows.daylist import is_weekday_name
from jobguard.model.windows.days import Dates
from jobguard.model.windows.holiday import Holidays
from jobguard.model.windows.rules import Point, Rule, group_rules, span_rule
from jobguard.model.windows.terms import Term, TermParser, refuse_wrong_weekday
from jobguard.model.windows.tokens import Reader

_JOINTS = {"semicolon": "semicolon", "comma": "comma", "and": "comma", "slash": "slash", "colon": "space"}
_UNTIL = ("before", "until", "till", "til")
_SPAN_APART = "has other days or times against a span; put a comma between them, or make the span its own entry"


def parse(text: str, holidays: Holidays) -> list[Rule]:
    """The rules of a folded entry."""
    return _Parser(Reader(text), holidays).entry()


class _Parser:
    def __init__(self, reader: Reader, holidays: Holidays) -> None:
        self._reader, self._holidays = reader, holidays
        self._terms = TermParser(reader, holidays)
        self._rules: list[Rule] = []
        self._loose: list[Term | TimeRange] = []
        """The days and times since the last span."""

    def entry(self) -> list[Rule]:
        joint = self._joint()
        while not self._reader.sees("end"):
            self._item(joint)
            joint = self._joint()
        self._close_groups()
        if not self._rules:
            raise ValueError("is empty; give days, time ranges or both")
        return self._rules

    def _joint(self) -> str:
        """Take any separators, and name the strongest."""
        kinds = []
        while token := self._reader.take(*_JOINTS):
            kinds.append(token.kind)
        return next((joint for kind, joint in _JOINTS.items() if kind in kinds), "space")

    def _item(self, joint: str) -> None:
        reader = self._reader
        if joint == "space" and self._rules and not self._loose and not reader.sees("unknown"):
            self._span_after_span()
        elif reader.take("all day"):
            self._loose.append(ALL_DAY)
        elif reader.peek().text in _UNTIL and reader.peek(1).kind == "time":
            self._before()
        elif self._terms.is_next():
            self._days("", joint)
        else:
            opener = reader.take("from", "between", "after")
            self._opened(opener.kind if opener else "", joint)

    def _span_after_span(self) -> None:
        """With only a space after a span, nothing but another span is clear."""
        if self._reader.sees("to"):
            raise self._reader.refusal()
        self._item("comma")
        if self._loose:
            raise ValueError(_SPAN_APART)

    def _opened(self, opener: str, joint: str) -> None:
        if self._reader.sees("time"):
            self._times(opener, joint)
        elif self._terms.is_next():
            self._days(opener, joint)
        elif self._reader.peek().kind in ("before", "to") and self._reader.peek(1).kind == "date":
            raise ValueError("has a range of days with one end; give both, as in 2027-03-01..2027-03-31")
        else:
            raise self._reader.refusal()

    def _days(self, opener: str, joint: str) -> None:
        reader = self._reader
        previous = self._loose[-1] if self._loose else None
        in_list = isinstance(previous, Term) and previous.kind == "weekday" and joint in ("space", "slash")
        term = self._terms.term(links=("to", "and" if opener == "between" else "colon"), in_list=in_list)
        self._loose.append(term._replace(joint=joint))
        if self._day_first_span(opener):
            return
        if opener and (opener == "after" or not term.is_range):
            if self._terms.is_next() or reader.sees("comma", "date"):  # The start of a span, in several terms.
                self._days(opener, self._joint())
                return
            raise ValueError(f"has '{opener} {term.text}' with no end; give both, as in 'from Mon to Fri'")
        if reader.peek().text == "-" and reader.sees("to", "time", "to", "time"):  # Monday - 9am-5pm
            reader.next()

    def _times(self, opener: str, joint: str) -> None:
        reader = self._reader
        opens = self._clock()
        if self._time_first_span(opener, opens, joint):
            return
        position = reader.position
        if self._take_link(opener):
            if reader.sees("time"):
                self._loose.append(time_range(opens, self._clock()))
                return
            if not self._terms.is_next():
                raise reader.refusal()
            reader.position = position
        if reader.sees("unknown"):
            raise reader.refusal()
        if opener not in ("from", "after") or reader.sees("to"):
            raise ValueError(
                f"cannot be read: {opens.text} is not part of a range; "
                "write a range as 08:00-17:00, or a span with a day and a time at each end, as 'Fri 18:00 - Mon 06:00'"
            )
        self._loose.append(open_ended(opens, END_OF_DAY))

    def _before(self) -> None:
        reader = self._reader
        reader.next()
        closes = self._clock()
        if reader.sees("and", "after", "time") or reader.sees("comma", "after", "time") or reader.sees("after", "time"):
            position = reader.position
            reader.take("and", "comma")
            reader.next()
            opens = self._clock()
            if opens.seconds < (closes.seconds or END_OF_DAY.seconds):
                if opens.is_unpadded and closes.seconds < END_OF_DAY.seconds // 2:
                    raise ValueError(f"does not say whether {opens.text} is am or pm")
                self._loose.append(time_range(opens, closes))
                return
            reader.position = position
        self._loose.append(open_ended(START_OF_DAY, closes))

    def _clock(self) -> Clock:
        return read_clock(self._reader.next().text)

    def _take_link(self, opener: str) -> bool:
        reader = self._reader
        if opener in ("from", "after") and reader.peek(1).kind == "before" and reader.peek().text != "or":
            reader.take("and", "comma")
        return bool(reader.take("to", "before") or (opener == "between" and reader.take("and")))

    def _day_first_span(self, opener: str) -> bool:
        """Read the rest of `Fri 18:00 - Mon 06:00`, if the term just read begins a span."""
        reader, position = self._reader, self._reader.position
        reader.take("colon", "comma")
        inner = reader.take("from", "after")
        opens = reader.take("time")
        is_linked = opens and self._take_link(inner.kind if inner else opener)
        if opens and is_linked and self._terms.is_next() and (end := self._point()):
            self._add_span(Point(self._take_start(), read_clock(opens.text)), end)
            return True
        reader.position = position
        return False

    def _time_first_span(self, opener: str, opens: Clock, joint: str) -> bool:
        """Read the rest of `6pm Friday to 6am Monday`, if the time just read begins a span."""
        reader, position = self._reader, self._reader.position
        terms = self._point_terms()
        # `after 10pm weekdays, before 5am weekends` is two groups.
        could_start = any(term.weekday is not None for term in terms) or (terms and reader.sees("to"))
        if could_start and self._take_link(opener) and (end := self._point()):
            if self._loose and joint == "space":
                raise ValueError(_SPAN_APART)
            self._add_span(Point(terms, opens), end)
            return True
        reader.position = position
        return False

    def _point(self) -> Point | None:
        reader = self._reader
        time = reader.take("time")
        terms = self._point_terms()
        if not time:
            reader.take("colon", "comma")
            time = None if reader.sees("time", "to") else reader.take("time")
        return Point(terms, read_clock(time.text)) if terms and time else None

    def _point_terms(self) -> list[Term]:
        terms: list[Term] = []
        while self._terms.is_next():
            terms.append(self._terms.term(links=()))
            if is_weekday_name(terms[-1]) and self._reader.sees("comma", "date"):
                self._reader.next()
                terms.append(_with_weekday(terms.pop(), self._terms.term(links=())))
        return terms

    def _take_start(self) -> list[Term]:
        """Take back the terms since the last comma, which turn out to start a span."""
        terms: list[Term] = []
        while self._loose and isinstance(last := self._loose[-1], Term):
            if terms and _is_apart(last, terms):
                break
            terms.insert(0, last)
            self._loose.pop()
        if len(terms) == 2 and is_weekday_name(terms[0]) and _is_bare_date(terms[1]):
            return [_with_weekday(*terms)]
        return terms

    def _add_span(self, start: Point, end: Point) -> None:
        self._close_groups()
        self._rules.append(span_rule(start, end, self._holidays))

    def _close_groups(self) -> None:
        self._rules += group_rules(self._loose, self._holidays)
        self._loose = []


def _is_apart(term: Term, following: list[Term]) -> bool:
    """Whether a comma ends a term's bearing on those that follow. It does not in `Friday, 2027-03-05`."""
    if following[0].joint not in ("comma", "semicolon"):
        return False
    could_belong = len(following) > 1 or _is_bare_date(following[0])
    return not (is_weekday_name(term) and could_belong)


def _is_bare_date(term: Term) -> bool:
    return term.kind == "date" and len(term.pieces) == 1


def _with_weekday(name: Term, dated: Term) -> Term:
    """At an end of a span, `Friday, 2027-03-05` is one day."""
    if isinstance(dated.days, Dates) and name.weekday is not None:
        refuse_wrong_weekday(name.weekday, dated.days.first)
    return dated._replace(joint=name.joint)
