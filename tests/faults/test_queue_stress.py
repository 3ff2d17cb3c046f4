"""Submitters, drains and kills, all at once: no request is stranded, lost, or run too often."""

import itertools
import os
import random
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext, suppress

from jobguard.client import Client, JobguardError
from jobguard.store.queue import Queue, Result, Terms
from tests.support.site import FULL, JOBGUARD, EngineSite, on_demand, plugin_package

REQUESTS, KILLS = (10_000, 100) if FULL else (400, 4)
ATTEMPTS = {"once": 1, "thrice": 3, "batched": 2}
TALLY = """
import time
from jobguard.api import BatchWorkload, hookimpl

class Tally(BatchWorkload):
    kind = "tally"
    log: str

    def run(self, work):
        requests = work.requests().values()
        for parameters in requests:
            with open(f"{self.log}.{parameters['token']}.{work.attempt}", "a") as file:
                file.write("x")
        time.sleep(0.005)
        if any(parameters["fails"] for parameters in requests):
            raise ValueError("as asked")

@hookimpl
def jobguard_workloads():
    return [Tally]
"""
PROCEDURE = """CREATE TABLE dbo.runs (token int);
GO
CREATE PROCEDURE dbo.tally @token int, @fails bit
AS
BEGIN
    INSERT jobguard_test.dbo.runs VALUES (@token);
    RETURN CAST(@fails AS int);
END;
GO
CREATE PROCEDURE dbo.tally_many @requests nvarchar(max)
AS
BEGIN
    INSERT jobguard_test.dbo.runs SELECT token FROM OPENJSON(@requests) WITH (token int '$.parameters.token');
    IF EXISTS (SELECT 1 FROM OPENJSON(@requests) WITH (fails bit '$.parameters.fails') WHERE fails = 1) RETURN 1;
END;"""


class Stress:
    """Two workers a method, running a plugin that leaves a file for each attempt."""

    begun, longest_life = 1, 0.3
    """A kill comes after this many runs, and within this many seconds of them."""

    def __init__(self, site):
        self.site, self.logs = site, site.folder / "logs"
        self.logs.mkdir()
        self.environment = plugin_package(site.folder, "tally", TALLY)
        self.lease = "6s" if isinstance(site, EngineSite) else "2s"
        self.committed, self.woken, self.kills, self.sleeps = {}, set(), [], 0
        self.submitted, self.over = threading.Event(), threading.Event()
        site.live(on_demand(once={"run": "steps"}), "Import")
        self.tokens = itertools.count()
        self.cancelled, self.coalesced = set(), 0
        methods = {
            name: self.method(name) | {"attempts": number, "retry_after": "0s"} for name, number in ATTEMPTS.items()
        }
        methods["batched"]["batch"] = 7
        site.write(on_demand(**methods))
        assert site.run("attach", "Import", **self.environment).code == 0

    def method(self, name):
        return {"run": "tally", "log": str(self.logs / "run"), "workers": 2}

    def runs(self, backend):
        """A request's token, once for each time that it ran."""
        return [int(name.split(".")[1]) for name in os.listdir(self.logs)]

    def submit(self, seed):
        chance, mine = random.Random(seed), 0
        with closing(self.site.connect(autocommit=seed % 2 == 0)) as connection:
            client = Client(connection)
            while (mine < REQUESTS // 4 or len(self.kills) < KILLS) and not self.over.is_set():
                # Keep pace with the kills, and leave quiet moments in which a drain falls asleep.
                ahead = mine / (REQUESTS // 4) >= (len(self.kills) + 1) / KILLS
                time.sleep(chance.uniform(0, 3) if ahead else 0.01)
                size = 1 if ahead else chance.randint(1, 12)
                batch = [
                    (chance.choice(list(ATTEMPTS)), {"token": next(self.tokens), "fails": chance.random() < 0.02})
                    for _ in range(size)
                ]
                ids = self.send(client, batch, chance, alone=seed % 2 == 0 and chance.random() < 0.7)
                new = {request_id: each for request_id, each in zip(ids, batch, strict=False) if request_id.is_new}
                self.committed.update(new)
                self.woken.update(ids)
                self.coalesced += len(ids) - len(new)
                mine += len(new)
                if ids and chance.random() < 0.3:
                    self.cancel(client, chance.choice(ids))

    def cancel(self, client, request_id):
        with suppress(JobguardError), client.transaction():  # It may have ended, or be in a batch.
            client.cancel(request_id)
            self.cancelled.add(request_id)

    def send(self, client, batch, chance, alone):
        def submit_all():
            # One coalesce name a transaction, since the test server waits for a row where SQL Server reads past it.
            options = [{"coalesce": chance.choice("ab")}]
            options += chance.choices([{}, {}, {"priority": 3}, {"priority": -1}, {"delay": "1s"}], k=len(batch) - 1)
            return [client.submit(*each, **option) for each, option in zip(batch, options, strict=True)]

        if alone:
            return submit_all()
        try:
            with client.transaction():
                ids = submit_all()
                time.sleep(0.4 if chance.random() < 0.1 else 0)
                if chance.random() < 0.15:
                    raise InterruptedError
        except InterruptedError:
            return []
        return ids

    def awake(self, backend):
        return backend.query(
            "SELECT s.enabled FROM sysschedules AS s JOIN jobguard.jobs AS g ON g.schedule_id = s.schedule_id"
        )[0]["enabled"]

    def agent(self, seed):
        """Starts a drain whenever the schedule is on, and nothing ever wakes it but the submitters."""
        chance = random.Random(seed)
        command = [*JOBGUARD, "drain", "--job", "Import", "--lease", self.lease, *self.site.target]
        with closing(self.site.backend.another(60)) as backend:
            while not self.over.wait(0.05):
                if not self.awake(backend):
                    continue
                begun = len(self.runs(backend)) + self.begun
                with subprocess.Popen(
                    command, env=os.environ | self.environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
                ) as drain:
                    # Most kills wait until work has begun; the rest land anywhere.
                    while chance.random() > 0.002 and drain.poll() is None and len(self.runs(backend)) < begun:
                        time.sleep(0.02)
                    time.sleep(chance.uniform(0, self.longest_life))
                    if drain.poll() is None and len(self.kills) < KILLS and chance.random() < 0.8:
                        self.kills.append(drain.kill())
                    complaints = [line for line in drain.stderr.read().decode().splitlines() if "Request " not in line]
                    assert not complaints, complaints

    def watch(self):
        with closing(self.site.backend.another(60)) as backend:
            asleep = False
            while not self.over.wait(0.02):
                finished, woken = self.submitted.is_set(), set(self.woken)
                was, asleep = asleep, not self.awake(backend)
                self.sleeps += asleep and not was
                if asleep:
                    still_open = {row["id"] for row in backend.query("SELECT id FROM jobguard.open_requests")}
                    assert not woken & still_open, "the schedule is off, with a woken request open"
                if asleep and finished:
                    return


class ProcedureStress(Stress):
    """One worker a method, running a brief procedure."""

    begun, longest_life = 6, 0.02

    def method(self, name):
        return {"run": "procedure", "procedure": "jobguard_test.dbo.tally" + "_many" * (name == "batched")}

    def runs(self, backend):
        return [row["token"] for row in backend.query("SELECT token FROM jobguard_test.dbo.runs")]


def test_no_request_is_stranded(site):
    stress = Stress(site)
    survive(stress)
    assert all(len(log.read_text()) <= 1 for log in stress.logs.iterdir()), "one attempt ran twice"


def test_no_request_for_a_procedure_is_stranded(engine_site, database):
    database("jobguard_test", PROCEDURE)
    survive(ProcedureStress(engine_site))


def survive(stress):
    site = stress.site

    def ending(function, *arguments):
        try:
            function(*arguments)
        except BaseException:
            stress.over.set()
            raise

    with ThreadPoolExecutor(7) as pool:
        watcher, *agents = [
            pool.submit(ending, *each) for each in ([stress.watch], [stress.agent, 1], [stress.agent, 2])
        ]
        try:
            list(pool.map(lambda seed: ending(stress.submit, seed), range(4)))
            stress.submitted.set()
            watcher.result(600)
        finally:
            stress.over.set()
    for agent in agents:
        agent.result()

    requests = {each.id: each for each in site.queue.requests(10**6)}
    ids = {parameters["token"]: request_id for request_id, (_, parameters) in stress.committed.items()}
    runs = Counter(ids[token] for token in stress.runs(site.backend))
    assert requests.keys() == stress.committed.keys() and len(requests) >= REQUESTS
    for request in requests.values():
        assert runs[request.id] <= request.attempts <= ATTEMPTS[request.method]
        if request.status == "done":
            assert runs[request.id] and not request.parameters["fails"]
        elif request.status == "cancelled":
            assert request.id in stress.cancelled
        else:
            assert request.status == "failed" and request.attempts == ATTEMPTS[request.method]
            assert "lease ran out" in request.output or request.parameters["fails"]
    assert len(stress.kills) >= KILLS
    ends = Counter(
        each.status if each.status != "failed" or each.parameters["fails"] else "failed by a kill"
        for each in requests.values()
    )
    print(f"{dict(ends)}, {stress.coalesced} coalesced, {len(stress.kills)} kills, {stress.sleeps} sleeps")


def test_a_sleep_that_races_a_submit_never_wins(site):
    """Each round sends one request at a drain that is falling asleep."""
    job_id = site.live(on_demand(), "Import").job("Import").job_id
    chance, rounds, slept = random.Random(3), 3000 if FULL else 150, 0
    with closing(site.backend.another(60)) as backend, closing(site.connect(autocommit=True)) as connection:
        drain, client = Queue(backend), Client(connection)

        def submit(in_transaction):
            with client.transaction() if in_transaction else nullcontext():
                client.submit("load")

        with ThreadPoolExecutor(1) as pool:
            for _ in range(rounds):
                submitted = pool.submit(submit, chance.random() < 0.5)
                time.sleep(chance.uniform(0, 0.002) * chance.randrange(2))
                slept += not drain.sleep(job_id)
                submitted.result()
                assert site.sql("SELECT enabled FROM sysschedules WHERE name = 'Import schedule'")[0]["enabled"]
                drain.next(job_id, None, Result(drain.next(job_id, Terms("load"))[1], True))
    print(f"{rounds} races, in {slept} of which the sleep came first")


def test_coalescing_submits_that_race_each_other_and_a_drain_lose_no_work(site):
    """After each submit has committed, some run of the work must begin that sees it."""
    job_id = site.live(on_demand(), "Import").job("Import").job_id
    begun, seen, over = [0, 0], [0, 0], threading.Event()

    def submit(mine):
        with closing(site.connect(autocommit=mine == 0)) as connection:
            client = Client(connection)
            for _ in range(1000 if FULL else 60):
                with client.transaction() if mine else nullcontext():
                    begun[mine] += 1
                    client.submit("load", coalesce="totals")
                if random.random() < 0.3:
                    deadline = time.monotonic() + 60
                    while seen[mine] < begun[mine]:
                        assert time.monotonic() < deadline, "a submit was never worked on"
                        time.sleep(0.001)

    def drain():
        with closing(site.backend.another(60)) as backend:
            queue, done = Queue(backend), None
            while not over.wait(0.001):
                lease = queue.next(job_id, Terms("load"), done)[1]
                done = lease and Result(lease, True)
                seen[:] = begun if lease else seen

    with ThreadPoolExecutor(3) as pool:
        draining = pool.submit(drain)
        try:
            list(pool.map(submit, range(2)))
        finally:
            over.set()
        draining.result()
    print(f"{sum(begun)} submits made {len(site.queue.requests(10**6))} requests")
