"""Random lives of one job, against a small model of what must hold."""

import random
from datetime import timedelta

from jobguard.embedded.jobs import attach_jobs
from jobguard.engine.guarding import SETTLES_AFTER
from jobguard.model.times import show
from jobguard.setup.attach import Options
from tests.support.site import FULL, EngineSite, policy

ACTIONS = {
    "start": 12,
    "sweep": 2,
    "purge": 1,
    "rename": 0.3,
    "edit": 1,
    "policies": 1,
    "pause": 0.5,
    "resume": 0.7,
    "run_once": 0.5,
    "outage": 1,
    "enable": 1,
}


class Life:
    """`twin` is never attached, and gets the person's edits alone."""

    def __init__(self, site, box, seed):
        self.site, self.box, self.chance = site, box, random.Random(seed)
        self.name, self.twin, self.jobs = f"job {seed}", f"twin {seed}", f"job {seed}*"
        self.streak = self.streak_before = self.since_delay = self.unseen = 0
        self.paused_until = self.newer_pause = self.waived_until = self.delayed_until = box.now
        self.waived = self.purged = self.disabled = box.subsystems.broken = False
        self.untold = []
        for name in (self.name, self.twin):
            box.add_job(name, attach=False, notify_level_page=3, notify_page_operator_name="DBA team")
        self.policies()
        attach_jobs(box.guard, [self.name], Options())
        self.seen, self.routed_to_run = self.written, "window" not in self.written

    def policies(self):
        chance = self.chance
        every = {
            "mute_alerts": {"failures": chance.randint(1, 3)},
            "window": {"deny": "00:00-06:00"},
            "auto_disable": {"failures": 6},
            "delay": {"failures": 2, "for_": "3h", "move_schedule": True},
        }
        self.written = {kind: settings for kind, settings in every.items() if chance.random() < 0.7}
        self.box.set_policies("".join(policy(kind, jobs=self.jobs, **each) for kind, each in self.written.items()))

    def looked(self):
        """A check or a sweep has read the policies and the history."""
        self.seen, self.unseen, self.purged = self.written, 0, False
        if "delay" not in self.seen:
            self.delayed_until, self.since_delay = self.box.now - timedelta(1), None

    def start(self):
        box, now, broken = self.box, self.box.now, self.box.subsystems.broken
        enabled = box.job(self.name).enabled
        if broken and self.purged:
            # The last run was in sysjobservers alone, and this one overwrites it there: it is unknown now.
            self.streak, self.since_delay, self.delayed_until = self.streak_before, None, now - timedelta(1)
        self.streak_before, self.purged = self.streak, False
        started = box.start(self.name, self.chance.choice(["failed", "failed", "succeeded"]))
        if not broken:
            self.looked()
            self.routed_to_run = "window" not in self.seen
        self.unseen += 1
        box.subsystems.broken &= self.unseen < 20  # Beyond that, Agent's own limit drops runs from history.
        self.disabled |= enabled and not box.job(self.name).enabled
        worked = started.result in ("succeeded", "failed")
        shut = "window" in self.seen and now.hour < 6
        self.waived &= now < self.waived_until
        held = now < self.newer_pause or (now < self.paused_until and not self.waived)
        if broken:
            assert started.skipped == held and worked == (self.routed_to_run and not held)
        elif held:
            assert started.skipped
        elif not self.waived:
            assert not (worked and (shut or now < self.paused_until or now <= self.delayed_until)), started
            assert worked or shut or now < self.paused_until or started.policy in ("delay", "auto_disable"), started
        else:
            assert worked
        self.waived &= broken and not worked
        muted = self.streak >= self.seen.get("mute_alerts", {"failures": 10**9})["failures"]
        if started.result in ("failed", "guard_error") and not started.alerted and not muted:
            self.untold.append(now)
        if worked:
            self.count(started.result == "failed", now + timedelta(seconds=10), broken)

    def count(self, failed, ended, broken):
        self.streak = self.streak + 1 if failed else 0
        if not failed:
            self.since_delay, self.delayed_until = 0, ended - timedelta(1)
        elif broken:
            self.since_delay = None  # The delay is earned when the guard is back, so the model stops predicting it.
        elif self.since_delay is not None:
            self.since_delay += 1
            if self.since_delay == 2:
                self.since_delay, self.delayed_until = 0, ended + timedelta(hours=3)

    def sweep(self):
        if not self.box.subsystems.broken:
            job = self.box.job(self.name)
            self.box.sweep()
            self.looked()
            if self.box.now - job.modified >= SETTLES_AFTER:
                self.routed_to_run = "window" not in self.seen
            self.disabled |= job.enabled and not self.box.job(self.name).enabled

    def purge(self):
        if self.unseen <= 1:
            self.purged = bool(self.unseen)
            self.box.agent.tables.purge_history()

    def rename(self):
        self.site.call("sp_update_job", job_name=self.name, new_name=self.name + "x")
        self.name += "x"

    def edit(self):
        time = self.chance.randrange(1, 59)
        email = {
            "notify_level_email": self.chance.choice([2, 3]),
            "notify_email_operator_name": self.chance.choice(["DBA", "DBA team"]),
        }
        for name in (self.name, self.twin):
            if time % 2:
                self.site.call("sp_update_job", job_name=name, **email)
            else:
                self.site.call(
                    "sp_update_schedule",
                    schedule_id=self.box.job(name).schedules[0].schedule_id,
                    active_start_time=time,
                )

    def pause(self):
        self.paused_until = self.newer_pause = self.box.now + timedelta(hours=4)
        self.site.store.control("pause", self.name, "why not", self.paused_until)

    def resume(self):
        self.paused_until = self.newer_pause = self.box.now
        self.delayed_until = self.box.now - timedelta(1)
        self.site.store.control("resume", self.name)

    def run_once(self):
        self.waived, self.waived_until, self.newer_pause = True, self.box.now + timedelta(1), self.box.now
        self.site.store.control("run_once", self.name)

    def outage(self):
        self.box.subsystems.broken ^= True

    def enable(self):
        if self.disabled and not self.box.subsystems.broken:
            self.site.call("sp_update_job", job_name=self.name, enabled=1)
            self.disabled, self.streak, self.since_delay, self.delayed_until = False, 0, 0, self.box.now - timedelta(1)
            self.sweep() if self.chance.random() < 0.5 else self.start()

    def end(self):
        self.box.subsystems.broken = False
        self.sweep()
        job_id = self.box.job(self.name).job_id
        told = self.site.sql("SELECT body FROM jobguard.notices WHERE kind = 'missed_alert' AND job_id = ?", job_id)
        for start in self.untold:
            assert any(f"at {show(start, self.box.zone)} " in row["body"] for row in told), start
        self.site.store.control("detach", self.name)
        ours, twins = ([row | {"name": None} for row in self.site.definition(name)] for name in (self.name, self.twin))
        assert ours == [twins[0] | {"enabled": int(not self.disabled)}, *twins[1:]]
        for name in (self.name, self.twin):
            self.site.call("sp_delete_job", job_name=name)


def test_random_lives(site):
    lives = (30 if FULL else 4) if isinstance(site, EngineSite) else 500 if FULL else 40
    boxes, untold = [site.sandbox(agent_cache=cache) for cache in ("live", "at_start")], 0
    for seed in range(lives):
        box = boxes[seed % 2]
        box.advance("1h")
        life = Life(site, box, seed)
        for action in life.chance.choices(list(ACTIONS), list(ACTIONS.values()), k=100):
            box.advance(timedelta(minutes=life.chance.choice([1, 20, 90])))
            try:
                getattr(life, action)()
            except AssertionError as error:
                raise AssertionError(f"seed {seed}, {action} at {box.now}") from error
        life.end()
        untold += len(life.untold)
    print(f"{lives} lives of 100 steps, with {untold} alerts that only missed_alert told of")
