"""Facts built by hand, for asking a policy with no server and no store."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from pydantic import ValidationError

from jobguard.api import Facts, Job, Notify, Record, Remember, Run
from jobguard.engine.catalog import Catalog

SECOND, MINUTE, HOUR, DAY = (timedelta(seconds=each) for each in (1, 60, 3600, 86400))
NOW = datetime(2027, 3, 1, 9, tzinfo=UTC)
"""A Monday, and 18:00 on the server, which is in Tokyo."""
JOB = Job("id", "Load", created=NOW - 100 * DAY, modified=NOW - 100 * DAY)


def facts(**given):
    usual = {
        "job": JOB,
        "now": NOW,
        "zone": ZoneInfo("Asia/Tokyo"),
        "starting": True,
        "has_header": True,
        "run_once": False,
        "record": streak(0),
        "finished": (),
        "resumed": None,
        "queue": None,
        "since": NOW - 50 * DAY,
        "memory": {},
        "gathered": None,
    }
    return Facts(**usual | given)


def streak(length, last=NOW, streak_id=7):
    """Failures an hour apart, the last of which ended at `last`."""
    return Record(length, streak_id, None, [(last - back * HOUR).timestamp() for back in reversed(range(length))])


def runs(*results):
    return [Run(NOW, NOW, result) for result in results]


class Asked:
    """A policy that is asked again and again about one job, and keeps its memory as the engine would."""

    def __init__(self, policy, **lasting):
        self.policy, self.lasting, self.memory = policy, lasting, {}

    def __call__(self, **given):
        """The effects, other than what it remembers."""
        effects = list(self.policy.decide(self._facts(given)))
        for effect in effects:
            assert effect.is_valid(), effect
            if isinstance(effect, Remember):
                self.memory = dict(effect.memory)
        return [each for each in effects if not isinstance(each, Remember)]

    def does(self, **given):
        """The effects in a word each: a notice's kind, or the name of any other."""
        return [each.kind if isinstance(each, Notify) else type(each).__name__ for each in self(**given)]

    def evidence(self, **given):
        return self.policy.evidence(self._facts(given))

    def _facts(self, given):
        return facts(**{"memory": dict(self.memory)} | self.lasting | given)


def refusal(build, **settings):
    """What a DBA is told about settings that are refused."""
    with pytest.raises(ValidationError) as refused:
        build(**settings)
    return " ".join(each["msg"] for each in refused.value.errors())


def installed(base, kind):
    """The type that a policy file gets by naming a kind."""
    return Catalog().find(base, kind)
