"""An Agent schedule, and the times at which it starts a job."""

from datetime import date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple

from jobguard.model.times import DAY, SECOND, from_msdb, instant, seconds_of, to_msdb, wall

ONCE, DAILY, WEEKLY, MONTHLY, MONTHLY_RELATIVE, AGENT_START, IDLE = 1, 4, 8, 16, 32, 64, 128
_SUBDAY_SECONDS = {2: 1, 4: 60, 8: 3600}
_LOOK_AHEAD_DAYS = 366 * 9


class Schedule(NamedTuple):
    """A row of `sysschedules`, under its own column names."""

    schedule_id: int
    name: str
    enabled: bool = True
    freq_type: int = DAILY
    freq_interval: int = 1
    freq_subday_type: int = 1
    freq_subday_interval: int = 0
    freq_relative_interval: int = 0
    freq_recurrence_factor: int = 0
    active_start_date: int = 19900101
    active_end_date: int = 99991231
    active_start_time: int = 0
    active_end_time: int = 235959
    owner: str | None = None
    shared: bool = False

    @property
    def repeat_seconds(self) -> int:
        """The gap between starts within a day; 0 for once a day."""
        return _SUBDAY_SECONDS.get(self.freq_subday_type, 0) * self.freq_subday_interval

    @property
    def recurs(self) -> bool:
        return self.freq_type in (DAILY, WEEKLY, MONTHLY, MONTHLY_RELATIVE)

    def next_start(self, earliest: datetime, zone: tzinfo) -> datetime | None:
        """The first start at or after `earliest`, whether or not the schedule is enabled.

        A repeated hour has no starts the second time round, and a start in a missing hour comes as
        that hour ends.
        """
        reading = wall(earliest - SECOND, zone) + SECOND
        while found := self._next_reading(reading):
            start = instant(found, zone)
            if wall(start, zone) != found:
                found = found.replace(second=0)
                while wall(start := instant(found, zone), zone) != found:
                    found += timedelta(minutes=1)
            if start >= earliest:
                return start
            reading = found + SECOND
        return None

    def is_active_at(self, moment: datetime, zone: tzinfo) -> bool:
        """Whether a moment is within the days and hours in which the schedule repeats, even if it is disabled."""
        reading, first = wall(moment, zone), from_msdb(self.active_start_date).date()
        opens, closes, _ = _grid(self)
        for day in (reading.date(), reading.date() - DAY):
            second = int((reading - datetime.combine(day, time())).total_seconds())
            if self.recurs and opens <= second <= closes and first <= day <= from_msdb(self.active_end_date).date():
                return self._runs_on(day, first)
        return False

    def postponed(self, now: datetime, until: datetime, zone: tzinfo) -> datetime | None:
        """The wall-clock time to start this schedule from, so that it is quiet from `now` through `until`.

        None where that would save no start, or could change a later one.
        """
        simple = self.recurs and (self.freq_type == DAILY or self.freq_recurrence_factor == 1)
        overnight = self.repeat_seconds and self.active_end_time < self.active_start_time
        if not simple or overnight or self.shared or not self.enabled:
            return None
        first = self.next_start(now, zone)
        resumes = self.next_start(until.replace(microsecond=0) + SECOND, zone)
        if first is None or resumes is None:
            return None
        if self.repeat_seconds and to_msdb(wall(resumes, zone))[1] == self.active_end_time:
            # Agent refuses a repeating schedule that starts as it ends.
            resumes -= timedelta(seconds=self.repeat_seconds)
        clocks_change = len({(resumes + DAY * side).astimezone(zone).utcoffset() for side in (-1, 0, 1)}) > 1
        return None if resumes <= first or clocks_change else wall(resumes, zone)

    def _next_reading(self, earliest: datetime) -> datetime | None:
        begins = from_msdb(self.active_start_date, self.active_start_time)
        if not self.recurs:
            return begins if self.freq_type == ONCE and begins >= earliest else None
        first, last = begins.date(), from_msdb(self.active_end_date).date()
        opens, closes, gap = _grid(self)
        day = max(first, earliest.date() - DAY if closes >= 86400 else earliest.date())
        for _ in range(min(_LOOK_AHEAD_DAYS, (last - day).days + 1)):
            if self._runs_on(day, first):
                midnight = datetime.combine(day, time())
                wanted = (earliest - midnight).total_seconds()
                second = opens + max(0, -((opens - wanted) // gap)) * gap if gap else opens
                if wanted <= second <= closes:
                    return midnight + timedelta(0, second)
            day += DAY
        return None

    def _runs_on(self, day: date, first: date) -> bool:
        if self.freq_type == DAILY:
            return (day - first).days % max(self.freq_interval, 1) == 0
        factor = max(self.freq_recurrence_factor, 1)
        if self.freq_type == WEEKLY:
            weeks = day.toordinal() // 7 - first.toordinal() // 7
            return weeks % factor == 0 and bool(self.freq_interval & 1 << day.isoweekday() % 7)
        if ((day.year - first.year) * 12 + day.month - first.month) % factor:
            return False
        if self.freq_type == MONTHLY:
            return day.day == self.freq_interval
        month = (day.replace(day=1) + timedelta(number) for number in range(31))
        fitting = [each for each in month if each.month == day.month and self._fits(each)]
        return day == fitting[{1: 0, 2: 1, 4: 2, 8: 3}.get(self.freq_relative_interval, -1)]

    def _fits(self, day: date) -> bool:
        kinds = (day.isoweekday() % 7 + 1, 8, 9 if day.weekday() < 5 else 10)
        return self.freq_interval in kinds


@lru_cache(maxsize=1024)
def _grid(schedule: Schedule) -> tuple[int, int, int]:
    """A day's first and last possible start, and the gap, in seconds. Overnight, the last is past 24:00."""
    opens, gap = seconds_of(schedule.active_start_time), schedule.repeat_seconds
    closes = seconds_of(schedule.active_end_time) if gap else opens
    return opens, closes + 86400 * (closes < opens), gap
