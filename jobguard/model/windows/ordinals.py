"""Reads places in a month: `second`, `1st/3rd`, `last 2`, `second to last`."""

from jobguard.model.windows.tokens import NUMBERS, ORDINALS, Reader

_LAST = -1


def read_places(reader: Reader) -> tuple[list[int], bool]:
    """The places, where -1 is the last, and whether some of them were given as a run."""
    runs = [_run(reader)]
    while _take_separator(reader):
        runs.append(_run(reader))
    return [place for run in runs for place in run], any(len(run) > 1 for run in runs)


def _take_separator(reader: Reader) -> bool:
    for separator in (("comma",), ("and",), ("slash",), ("comma", "and"), ()):
        if reader.sees(*separator, "ordinal"):
            reader.position += len(separator)
            return True
    return False


def _run(reader: Reader) -> list[int]:
    first = reader.peek()
    place = _place(reader.next().text)
    if place in (1, _LAST) and (reader.sees("number") or reader.peek().text.isdecimal()):
        word = reader.next().text
        number = NUMBERS.index(word) + 1 if word in NUMBERS else int(word)
        if not 1 <= number <= 31:
            raise ValueError(f"asks for {word:.30} days of a month")
        return [place * step for step in range(1, number + 1)]
    if reader.sees("to", "ordinal") or (place > 1 and reader.peek().text == "last"):
        reader.take("to")
        last = _place(reader.next().text)
        if last == _LAST and place > 1:
            return [-place]
        if not 0 < place < last:
            raise ValueError(
                f"has '{reader.since(first)}', which does not count upwards; write a run as '1st-5th day', "
                "and the turn of the month as 'last 3 days, first 3 days'"
            )
        return list(range(place, last + 1))
    return [place]


def _place(word: str) -> int:
    place = ORDINALS.get(word) or int(word[:-2])
    if place == 0:
        raise ValueError(f"has '{word}', but a month is counted from the 1st")
    return place
