"""`status` on many servers, and how `report` and `replay` grow with the number of runs."""

import io
import shutil
import time
from argparse import Namespace
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

from benchmarks import populate
from benchmarks.commands import command
from benchmarks.harness import Server, elapsed
from jobguard.cli.main import main
from jobguard.embedded.sqlite.backend import Sqlite

SERVERS, JOBS, SLOWEST_SECONDS = 30, 100, 0.5


def run(server: Server) -> None:
    if not server.engine:
        _status(server)
        _largest_report(server)
    if (few := _with_runs(server, 25)) and (many := _with_runs(server, 250)):
        for what in few:
            server.row(f"{what}, 100,000 runs against 10,000", many[what], few[what], target="at most 10x")


def _status(server: Server) -> None:
    """Embedded Agents stand in for servers, whose round trips are slowed by evenly spread amounts."""

    def distant(args: Namespace, **options: object) -> Sqlite:
        backend, seconds = Sqlite.open(args.embedded[0]), SLOWEST_SECONDS * int(Path(args.embedded[0]).stem) / SERVERS
        call = backend.call
        backend.call = lambda *arguments, **named: (time.sleep(seconds), call(*arguments, **named))[1]
        return backend

    def status(files: list[Path]) -> None:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            assert main(["status", *(f"--embedded={each}" for each in files)]) == 0

    with server.site() as site, patch("jobguard.cli.connection.open_backend", lambda args, *_: distant(args)):
        populate.fleet(site, JOBS)
        files = [site.folder / f"{number}.db" for number in range(1, SERVERS + 1)]
        for file in files:
            site.backend.save(file)
        slowest, everyone = elapsed(lambda: status(files[-1:])), elapsed(lambda: status(files))
    server.row(f"`status` on {SERVERS} servers, against the slowest alone", everyone, slowest, target="at most 2x")


def _with_runs(server: Server, per_job: int) -> dict[str, float] | None:
    with server.site() as site:
        if not populate.fleet(site, 400):
            return None
        populate.ledger(site, per_job)
        lines = {
            "`report`": ["report", "--output", str(site.folder / "report.html")],
            "`replay`": ["replay", "--policies", str(site.policies)],
        }
        return {what: elapsed(lambda line=line: command(site, line), 3) for what, line in lines.items()}


def _largest_report(server: Server) -> None:
    with server.site() as site:
        populate.fleet(site, 5000)
        populate.ledger(site, 200)
        page = site.folder / "report.html"
        what = "`report` of 5,000 jobs and a million runs"
        server.row(what, elapsed(lambda: command(site, ["report", "--output", str(page)])))
        server.row("Its size", page.stat().st_size / 2**20, unit="MB")
        if not (chromium := shutil.which("chromium")):
            print("THE PAGE WAS NOT OPENED: chromium is not on PATH.")
            return
        from playwright.sync_api import sync_playwright

        with sync_playwright() as playwright:
            tab = playwright.chromium.launch(executable_path=chromium).new_page()
            painted = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
            words = iter(["job 4", "job"] * 9)
            server.row("Opening it in Chromium", elapsed(lambda: (tab.goto(page.as_uri()), tab.evaluate(painted)), 3))
            server.row("Filtering it", elapsed(lambda: (tab.fill("input", next(words)), tab.evaluate(painted))))
