"""Submitters, drains and kills, all at once: no request is stranded, lost, or run too often."""

import itertools
import os
import random
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext

from jobguard.client import Client
from jobguard.store.queue import Queue, Result, Terms
from tests.support.site import FULL, JOBGUARD, EngineSite, on_demand, plugin_package

REQUESTS, KILLS = (10_000, 100) if FULL else (400, 4)
ATTEMPTS = {"once": 1, "thrice": 3}
TALLY = """
import time
from jobguard.api import Workload, hookimpl

class Tally(Workload):
    kind = "tally"
    log: str

    def run(self, work):
        with open(f"{self.log}.{work.parameters['token']}.{work.attempt}", "a") as file:
            file.write("x")
        time.sleep(0.005)
        if work.parameters["fails"]:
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
        method = self.method() | {"retry_after": "0s"}
        site.write(on_demand(**{name: method | {"attempts": number} for name, number in ATTEMPTS.items()}))
        assert site.run("attach", "Import", **self.environment).code == 0

    def method(self):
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
                self.committed.update(zip(ids, batch, strict=False))
                self.woken.update(ids)
                mine += len(ids)

    def send(self, client, batch, chance, alone):
        if alone:
            return [client.submit(*each) for each in batch]
        try:
            with client.transaction():
                ids = [client.submit(*each) for each in batch]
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

    def method(self):
        return {"run": "procedure", "procedure": "jobguard_test.dbo.tally"}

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
        else:
            assert request.status == "failed" and request.attempts == ATTEMPTS[request.method]
            assert "lease ran out" in request.output or request.parameters["fails"]
    assert len(stress.kills) >= KILLS
    ends = Counter(
        each.status if each.status == "done" or each.parameters["fails"] else "failed by a kill"
        for each in requests.values()
    )
    print(f"{dict(ends)}, {len(stress.kills)} kills, {stress.sleeps} sleeps")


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
