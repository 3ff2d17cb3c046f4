"""Every other command, the client and the procedures: at ten times the usual size, against the usual."""

import io
from contextlib import closing, redirect_stderr, redirect_stdout
from datetime import UTC, datetime, timedelta
from functools import partial
from unittest.mock import patch

from benchmarks import populate
from benchmarks.harness import Server, elapsed
from jobguard.cli.main import main
from jobguard.client import Client
from jobguard.store.queue import Result, Terms
from tests.support.site import Site, on_demand

USUAL_JOBS, RUNS_PER_JOB, REQUESTS_PER_JOB, OTHER_POLICIES = 400, 25, 25, 40
ABOUT_ONE_JOB = ("`pause JOB`", "`attach JOB`", "`jobguard.renew`")


def run(server: Server) -> None:
    """Commands run in this process, on an open connection: start-up is the same at any size."""
    if (usual := _measure(server, USUAL_JOBS)) and (large := _measure(server, USUAL_JOBS * 10)):
        print(f"| {server.name} | **4,000 jobs against 400** | | | | |")
        for what in usual:
            server.row(what, large[what], usual[what], target="at most 1.5x" if what in ABOUT_ONE_JOB else "")


def _measure(server: Server, jobs: int) -> dict[str, float] | None:
    with server.site() as site:
        policies = populate.FIVE + populate.others(OTHER_POLICIES) + on_demand()
        if not populate.fleet(site, jobs, policies):
            return None
        populate.ledger(site, RUNS_PER_JOB)
        site.live(policies, "Import")
        populate.requests(site, jobs * REQUESTS_PER_JOB, "done")
        return _commands(site) | _calls(site, on_server=server.engine is not None)


def _commands(site: Site) -> dict[str, float]:
    files, report = ["--policies", str(site.policies)], str(site.folder / "report.html")
    lines = {
        "sweep": ["sweep"],
        "validate": ["validate", files[1]],
        "explain": ["explain", "job 7"],
        "status": ["status"],
        "history": ["history"],
        "history JOB": ["history", "job 7"],
        "history PATTERN --since": ["history", "job 1*", "--since", "3h"],
        "history --result": ["history", "--result", "stopped"],
        "metrics": ["metrics"],
        "report": ["report", "--output", report],
        "replay": ["replay", *files],
        "doctor": ["doctor"],
        "grants": ["grants"],
        "requests": ["requests"],
        "pause JOB": ["pause", "job 7", "--for", "1h", "--reason", "x"],
        "pause '*'": ["pause", "*", "--for", "1h", "--reason", "x"],
        "attach JOB": ["attach", "job 7"],
        "attach": ["attach", "--yes"],
    }

    return {
        f"`{name}`": elapsed(partial(command, site, line), 15 if "JOB" in name else 1) for name, line in lines.items()
    }


def command(site: Site, line: list[str]) -> None:
    with (
        patch("jobguard.cli.connection.open_backend", return_value=site.backend),
        patch.object(site.backend, "close"),
        redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding="utf-8")),
        redirect_stderr(io.StringIO()) as errors,
    ):
        assert main(line) == 0 or line == ["doctor"], errors.getvalue()


def _calls(site: Site, on_server: bool) -> dict[str, float]:
    store, queue = site.store, site.queue
    job_id, later = store.snapshot("Import").job.job_id, datetime.now(UTC) + timedelta(1)
    store.control("resume", "Import")

    def fail_and_retry() -> None:
        lease = queue.next(job_id, Terms("load"))[1]
        queue.next(job_id, None, Result(lease, False))
        queue.retry(lease.request_id)

    with closing(site.connect(autocommit=True)) as connection:
        client, keys = Client(connection), map(str, range(10**6))
        calls = {
            "`Client.submit`": lambda: client.submit("load", {"path": "x"}),
            "`Client.submit` with a key": lambda: client.submit("load", key=next(keys)),
            "`Client.request`": lambda: client.request(5),
            "`jobguard.wake`": lambda: queue.wake("load"),
            "`jobguard.sleep`": lambda: queue.sleep(job_id),
            "`jobguard.renew`": lambda: queue.renew(job_id, [], 60),
            "`next_request` twice and `retry`": fail_and_retry,
            "`jobguard.snapshot` of one job": lambda: store.snapshot("job 7"),
            "`jobguard.pause`": lambda: store.control("pause", "job 7", "x", later),
            "`jobguard.resume`": lambda: store.control("resume", "job 7"),
            "`jobguard.run_once`": lambda: store.control("run_once", "job 7"),
            "A sweep's housekeeping": partial(store.keep_house, store.snapshot("Import").server),
        }
        if on_server:
            calls |= {
                f"The view `{view}` for one job": lambda view=view: site.sql(
                    f"SELECT * FROM jobguard.{view} WHERE job = N'job 7'"
                )
                for view in ("status", "history", "explain", "outcomes", "agent_history")
            }
        figures = {name: elapsed(call, 15) for name, call in calls.items()}
    names = (f"job {number}" for number in range(10, 30))
    return figures | {"`jobguard.detach`": elapsed(lambda: store.control("detach", next(names)), 15)}
