"""What to tell a person whose window entry has a word that does not belong where it is."""

import re

from jobguard.model.text import suggestion
from jobguard.model.windows.tokens import DAY_NAMES, KINDS, Reader

_EXAMPLES = "write days and time ranges such as 'Mon-Fri 08:00-17:00', 'Fri 18:00 - Mon 06:00' or '2027-12-24'"
_MONTHS = "january february march april may june july august september october november december"
_ADVICE = {
    "except excluding not without unless no non": "put the days to leave out in an entry of their own, under deny",
    "utc gmt z est edt cst cdt mst mdt pst pdt et ct mt pt cet cest bst ist local": (
        "give the time zone in the policy's timezone setting"
    ),
    "other alternate fortnightly biweekly": "a window cannot count weeks, but it takes 'first and third Tuesday'",
    "week weeks": "for a week of the month write 'first 7 days' or 'last 7 days'",
    "end eom start beginning": "for the ends of a month write 'first day' or 'last 3 days'",
    "morning mornings afternoon afternoons evening evenings night nights nightly overnight hours": (
        "give the hours, such as 22:00-06:00"
    ),
    "patch": "write 'second Tuesday'",
    "business working": "write 'business days'",
    "always anytime": "write 'daily'",
    "t s": "spell out more of the day's name",
    "( )": "an entry needs no brackets",
}


def hint(reader: Reader) -> str:
    """Words that follow the entry in its refusal."""
    token = reader.peek()
    if re.fullmatch(r"[\d*/,-]+ [\d*/,-]+( \S+){3}", reader.text) and "*" in reader.text:
        return "is a cron entry; put it in allow_cron or deny_cron"
    if re.search(r"\d+/\d+/\d|\b\d\d?[-.]\d\d?[-.]\d{4}|\b\d\d?/\d\d?\b(?!:)", reader.text):
        return "has a date in another form; write a date as 2027-12-24"
    for word in re.findall(r"[a-z]{3,}", reader.text):
        if any(month.startswith(word) for month in _MONTHS.split()):
            return f"has the month '{word}'; write dates, such as 2027-12-24 or 2027-12-01..2027-12-31"
    unknown = [each for each in reader.tokens[reader.position :] if each.kind == "unknown"]
    if unknown:
        return _unknown(unknown[0].text)
    if token.kind == "number":
        return f"has the bare number '{token.text:.30}'; write a time as 08:00 or 8am, and a date as 2027-12-24"
    if token.kind == "end":
        return f"stops short; {_EXAMPLES}"
    return f"cannot be read from '{reader.text[token.start :]:.30}' on; {_EXAMPLES}"


def _unknown(word: str) -> str:
    for words, advice in _ADVICE.items():
        if word in words.split():
            return f"has '{word}'; {advice}"
    known = [*DAY_NAMES, *(name[:3] for name in DAY_NAMES), "business", *(each for each in KINDS if len(each) > 4)]
    return f"has '{word:.30}', which is not a day or a time" + (suggestion(word, known) or f"; {_EXAMPLES}")
