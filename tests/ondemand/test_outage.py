"""A drain whose replies are lost, or whose server is away, on each kind of server and in virtual time."""

from jobguard.model.errors import UnreachableError
from tests.ondemand.virtual_time import PROCEDURE, Rig
from tests.support.site import on_demand


def rig(site, clock, *requests):
    job = Rig(site.sandbox(on_demand(load=PROCEDURE)), clock)
    job.submit(*requests)
    return job


def test_a_lost_reply_claims_no_second_request(engine_site, clock):
    def lose_each_first_reply(call, *arguments, **given):
        results = call(*arguments, **given)
        if arguments == ("jobguard.next_request",) and not given.get("repeated"):
            raise UnreachableError("The reply was lost.")
        return results

    job = rig(engine_site, clock, *[{}] * 4)
    job.disturb = lose_each_first_reply
    drained = job.drain()
    assert drained.ok and drained.done == len(job.work) == 4 and job.fates() == [("done", 1)] * 4


def test_a_result_is_kept_through_an_outage_inside_its_lease(site, clock):
    job = rig(site, clock, {"takes": 2})
    job.outages.append((1, 55))
    assert job.drain().ok and job.fates() == [("done", 1)] and len(job.work) == 1


def test_the_server_keeps_a_renewed_lease_for_work_that_outlasts_it(site, clock):
    job = rig(site, clock, {"takes": 20})
    assert job.drain(lease_seconds=8).ok and job.fates() == [("done", 1)]


def test_work_ends_with_its_lease_while_the_server_is_away(site, clock):
    job = rig(site, clock, {"takes": 99})
    job.outages.append((1, 10))
    assert not job.drain(lease_seconds=8).ok and job.times() == [(0, 8)] and job.fates() == [("failed", 1)]
