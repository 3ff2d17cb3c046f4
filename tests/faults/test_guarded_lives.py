"""Random deployments and outages around one attached job, with a sweep every few minutes unless it is dead.

Whenever the job works against an enforced policy, or stops being guarded, somebody is told within a quarter of an hour
of sweeps. While there are none, a working check says so.
"""

import random
from collections import Counter
from datetime import timedelta

from jobguard.model.header import CHECK, VERDICT
from jobguard.model.launcher import read_command
from jobguard.runtime.lookup import as_adopted
from jobguard.sweep.run import sweep
from tests.support.site import FULL, EngineSite, policy

ACTIONS = {
    "start": 10, "start_past_header": 1, "recreate": 1.5, "recreate_scripted": 1.5, "rename": 0.7, "copy": 0.7,
    "replace_steps": 1, "reroute": 1, "move_start": 0.5, "overwrite": 0.5, "cure": 2, "empty_source": 0.7,
    "delete_source": 0.4, "step_clock": 2, "toggle_sweep": 0.7, "toggle_python": 0.7,
}  # fmt: skip
RULES = policy("window", "hours", "ETL*", deny="00:00-06:00, 12:00-18:00") + policy("mute_alerts", jobs="*", failures=2)
SWEEP_EVERY, QUARTER = timedelta(minutes=4), timedelta(minutes=15)
ALARMS = {"attached", "unguarded", "rewired", "bypassed"}
THEIRS = "EXEC dbo.Theirs;"


class Life:
    def __init__(self, world, seed):
        self.world, self.site, self.box, self.chance = world, world.site, world.box, random.Random(seed)
        self.name, self.copies, self.counts = f"ETL {seed}", [], Counter()
        self.sweeps, self.box.subsystems.broken, self.has_its_file = True, False, True
        self.told_of_the_sweep = self.told_of_this_gap = False
        self.untold_for = None
        """How long sweeps have gone on since a harm that nobody has been told of."""
        self.site.write("# Nothing.", "other.toml")
        (self.plain,) = world.guard(RULES, self.name)
        self.sweep()

    @property
    def job(self):
        return self.box.job(self.name)

    def has_its_policy(self):
        return self.has_its_file and self.name.startswith("ETL")

    def policy_is_on_record(self):
        """A policy comes into force at the first check or sweep that finds it selecting the job."""
        (snapshot,) = as_adopted(self.world.store, [self.world.store.snapshot(self.name)])
        return any(
            each.name == "hours" and each.since <= self.box.now.timestamp() for each in snapshot.enrolment.policies
        )

    def has_its_header(self):
        job = self.job
        check, verdict = job.step(CHECK), job.step(VERDICT)
        return bool(
            check and verdict and job.start_step == 1 and check.on_fail.action == 3 and read_command(check.command)
        )

    def step(self, action):
        was_guarded = self.has_its_policy() and self.has_its_header() and self.policy_is_on_record()
        getattr(self, action)()
        if was_guarded and not (self.has_its_policy() and self.has_its_header()):
            self.told_of_this_gap = False
            self.harmed("stopped being guarded")
        self.listen()
        for _ in range(self.chance.choice([0, 0, 1, 1, 5])):
            self.sweep()
        self.box.advance("20s")

    def harmed(self, how):
        self.counts[how] += 1
        self.untold_for = self.untold_for or timedelta()

    def listen(self):
        rows = self.site.sql(
            "SELECT id, kind, job_name FROM jobguard.notices WHERE delivered_at IS NOT NULL AND id > ?",
            self.world.heard,
        )
        self.world.heard = max((row["id"] for row in rows), default=self.world.heard)
        self.told_of_the_sweep |= any(row["kind"] == "sweep_stale" for row in rows)
        if any(row["kind"] in ALARMS and row["job_name"] not in self.copies for row in rows):
            self.untold_for, self.told_of_this_gap = None, True

    def sweep(self):
        self.box.advance(SWEEP_EVERY)
        if not self.sweeps or self.box.subsystems.broken:
            return
        self.box.guard.forget()
        swept = sweep(self.box.guard, SWEEP_EVERY)
        assert not [each for each in swept.faults if "Error" in each], swept
        self.last_sweep, self.told_of_the_sweep = self.box.now, False
        self.listen()
        if self.untold_for is not None:
            self.untold_for += SWEEP_EVERY
            assert self.untold_for < QUARTER, "nobody was told"

    # What people do.

    def start(self, at_step=None):
        has_header, is_broken = self.has_its_header(), self.box.subsystems.broken
        is_shut = self.box.now.hour % 12 < 6 and self.has_its_policy()
        is_stale = abs(self.box.now - self.last_sweep) > QUARTER
        started = self.world.start(self.name, self.chance.choice(["failed", "succeeded"]), at_step=at_step)
        self.listen()
        was_checked = has_header and not at_step and not is_broken
        assert not (was_checked and is_stale) or self.told_of_the_sweep
        if not (is_shut and "work" in self.box.agent.runs[-1].output):
            return
        assert not was_checked, started
        if has_header and not at_step:
            assert self.world.store.snapshot(self.name).enrolment.incident_since  # `guard_error` has told of it.
        elif self.policy_is_on_record() and (has_header or not self.told_of_this_gap):
            self.harmed("worked against a policy")

    def start_past_header(self):
        self.start(self.job.step("work").step_id)

    def recreate(self):
        self.deploy(self.plain)

    def recreate_scripted(self):
        self.deploy(self.world.script(self.name))

    def deploy(self, script):
        """A job that is renamed and made again before anybody has seen it is a deleted job and a new one."""
        if self.site.sql("SELECT job_id FROM jobguard.jobs WHERE last_name = ?", self.name):
            self.world.deploy(script, self.name)

    def rename(self):
        """So is one that is made again and renamed."""
        if self.world.store.snapshot(self.name).enrolment is None:
            return
        name = self.chance.choice(["ETL", "ETL", "Load"]) + self.name[self.name.index(" ") :] + "x"
        self.site.call("sp_update_job", job_name=self.name, new_name=name)
        self.name = name

    def copy(self):
        if self.has_its_header() and len(self.copies) < 2:
            self.copies.append(f"Copy {len(self.copies)} of {self.name}")
            self.world.deploy(self.world.script(self.name), self.copies[-1])

    def replace_steps(self):
        self.site.call("sp_delete_jobstep", job_name=self.name, step_id=0)
        self.site.call("sp_add_jobstep", job_name=self.name, **self.plain.steps[0])
        self.site.call("sp_update_job", job_name=self.name, start_step_id=1)

    def reroute(self):
        self.edit_header("sp_update_jobstep", step_id=1, on_fail_action=4, on_fail_step_id=3)

    def move_start(self):
        self.edit_header("sp_update_job", start_step_id=3)

    def overwrite(self):
        self.edit_header("sp_update_jobstep", step_id=1, subsystem="TSQL", command=THEIRS)

    def edit_header(self, procedure, **arguments):
        if self.has_its_header():
            self.site.call(procedure, job_name=self.name, **arguments)

    def cure(self):
        """A person who puts it right knows of it."""
        self.site.write(RULES)
        self.has_its_file = True
        if not self.name.startswith("ETL"):
            self.site.call("sp_update_job", job_name=self.name, new_name=f"ETL {self.name}")
            self.name = f"ETL {self.name}"
        if (check := self.job.step(CHECK)) and check.command == THEIRS:
            self.site.call("sp_delete_jobstep", job_name=self.name, step_id=1)
        assert self.world.run("attach", self.name).code == 0 and self.has_its_header()
        self.untold_for = None

    def empty_source(self):
        if self.has_its_file:
            self.site.write("")

    def delete_source(self):
        (self.site.policies / "main.toml").unlink(missing_ok=True)
        self.has_its_file = False

    def step_clock(self):
        self.box._move_clock(self.box.now + timedelta(hours=self.chance.choice([-7, -1, 1, 3, 7, 30])))

    def toggle_sweep(self):
        self.sweeps ^= True

    def toggle_python(self):
        self.box.subsystems.broken ^= True

    def end(self):
        """The job and its copies are as their owner made them once jobguard is out."""
        self.sweeps, self.box.subsystems.broken = True, False
        for _ in range(4):
            self.sweep()
        self.cure()
        for name in (self.name, *self.copies):
            assert self.world.run("detach", name).code == 0
            left = self.world.script(name)
            assert (left.job, left.steps) == (self.plain.job, self.plain.steps), name
            self.site.call("sp_delete_job", job_name=name)


def test_random_lives_with_deployments(world):
    lives = (30 if FULL else 3) if isinstance(world.site, EngineSite) else 500 if FULL else 30
    world.heard, counts = 0, Counter()
    for seed in range(lives):
        life = Life(world, seed)
        actions = life.chance.choices(list(ACTIONS), list(ACTIONS.values()), k=60)
        for number, action in enumerate(actions):
            try:
                life.step(action)
            except AssertionError as error:
                raise AssertionError(f"seed {seed}, at {world.box.now}, after {actions[: number + 1][-8:]}") from error
        life.end()
        counts += life.counts
    assert len(counts) == 2
    print(f"{lives} lives of 60 steps: {dict(counts)}")
