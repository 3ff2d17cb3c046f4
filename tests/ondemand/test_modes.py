"""An on-demand policy that observes, is switched on or off, or changes its kind of workload."""

import pytest

from jobguard.embedded.jobs import attach_jobs
from jobguard.setup.attach import Options
from tests.support.site import on_demand

STEPS = {"run": "steps"}
COMMAND = {"run": "command", "command": ["load.exe"]}


def in_mode(mode, method=COMMAND):
    return on_demand(load=method).replace("\n", f'\nmode = "{mode}"\n', 1)


def polling_job(site, method=COMMAND):
    """A job with a step of its own, attached in observe mode from a file."""
    box = site.sandbox()
    box.add_job("Import", attach=False)
    site.write(in_mode("observe", method))
    box.guard.path = str(site.policies)
    attach_jobs(box.guard, ["Import"], Options())
    return box


def edit(site, box, text):
    site.write(text)
    box.guard.forget()


def own_step_ran(box):
    return "work" in box.agent.runs[-1].output


def states(site):
    return [(each.status, each.attempts) for each in site.queue.requests()]


@pytest.mark.parametrize("fault", ["unreadable", "Python gone", "off", "removed"])
def test_nothing_stops_the_own_steps_of_a_job_that_polls(site, fault):
    box = polling_job(site)
    site.queue.submit("load")
    box.subsystems.broken = fault == "Python gone"
    edit(site, box, {"unreadable": "[", "off": in_mode("off"), "removed": "#"}.get(fault, in_mode("observe")))
    for _ in range(2):
        assert box.start("Import").result == "succeeded" and own_step_ran(box)
    assert states(site) == [("pending", 0)] and len(box.notices()) == 1
    assert ("stranded" in box.notices()) == (fault in ("off", "removed"))


def test_the_drain_steps_route_follows_the_mode(site):
    box = polling_job(site)
    for mode, goes_on in (("enforce", False), ("observe", True)):
        box.subsystems.broken = False
        edit(site, box, in_mode(mode))
        box.advance("2m")
        box.sweep()
        box.subsystems.broken = True
        box.start("Import")
        assert own_step_ran(box) == goes_on


@pytest.mark.parametrize("method", [COMMAND, STEPS], ids=["command", "steps"])
@pytest.mark.parametrize("attached_again", [False, True])
def test_enforcing_closes_what_polling_has_served_and_says_so(site, method, attached_again):
    box = polling_job(site, method)
    served = site.queue.submit("load")
    box.advance("1m")
    box.start("Import")
    site.queue.submit("load")
    box.advance("1m")
    box.start("Import", "failed")
    edit(site, box, in_mode("enforce", method))
    if attached_again:
        attach_jobs(box.guard, ["Import"], Options())
    assert box.start("Import").notices == ["served"]
    box.sweep()
    assert states(site) == [("done", 0), ("done", 1)] and "Served by" in site.queue.requests()[0].output
    site.queue.retry(served)
    box.start("Import")
    box.sweep()
    assert states(site) == [("done", 1), ("done", 1)]


def test_the_plan_says_that_old_steps_follow_a_drain(site, run):
    site.sandbox().add_job("Import", attach=False)
    site.write(in_mode("observe"))
    (plan,) = run("attach", "--plan", "--json", "--policies", site.policies).json
    assert (
        "'work' on, will run each time jobguard has processed" in plan["notes"][0]
        and "will be marked done" in plan["notes"][1]
    )


@pytest.mark.parametrize(("old", "new"), [(STEPS, COMMAND), (COMMAND, STEPS)], ids=["to command", "to steps"])
def test_another_kind_of_workload_fails_loudly_until_attach(site, run, old, new):
    box = polling_job(site, old)
    edit(site, box, in_mode("enforce", new))
    assert box.sweep() == ["policy_error"]
    site.queue.submit("load")
    assert box.start("Import").result == "guard_error" and states(site) == [("pending", 0)]
    assert "does not fit 'Import'" in run("doctor").out
    assert run("attach").code == 0
    assert box.start("Import").result == "succeeded"
    box.sweep()
    assert states(site) == [("done", 1)]


@pytest.mark.parametrize("method", [COMMAND, STEPS], ids=["command", "steps"])
@pytest.mark.parametrize("meanwhile", ["gone", "off", "observe"])
def test_a_policy_that_comes_back_runs_what_has_waited(site, method, meanwhile):
    box = polling_job(site, method)
    edit(site, box, in_mode("enforce", method))
    box.sweep()
    site.queue.submit("load")
    edit(site, box, "#" if meanwhile == "gone" else in_mode(meanwhile, method))
    for _ in range(2):
        box.start("Import")
    edit(site, box, in_mode("enforce", method))
    box.start("Import")
    box.sweep()
    assert states(site) == [("done", 1)] and "served" not in box.notices()
