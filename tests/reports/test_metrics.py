"""`jobguard metrics`, the sweep's endpoint, and the alert rules."""

import json
import re
import shutil
import socket
import subprocess
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.site import JOBGUARD, at, jobguard, on_demand, policy

ALERTS = Path(__file__).parents[2] / "examples/prometheus/alerts.yml"
ODD = 'say "hé" \\ {x}'
needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not on PATH.")


def samples(text):
    """By the metric's name without `jobguard_`, and the job's or else the server's name."""
    found = (each for family in text_string_to_metric_families(text) for each in family.samples)
    return {
        (each.name.removeprefix("jobguard_"), each.labels.get("agent_job", each.labels["server"])): each.labels.get(
            "result", each.value
        )
        for each in found
    }


@pytest.fixture
def text(world):
    box = world.box
    policies = policy("mute_alerts", jobs="Feed", failures=2) + policy("window", jobs="Night*", allow="22:00-06:00")
    world.guard(policies + on_demand(), "Feed", "Night", "Import", "Long", ODD)
    box.add_job("Night too", attach=False)
    world.start("Night", at="2027-03-01 23:00", takes="10m")
    world.start("Night", at="2027-03-02 09:00")
    for _ in range(2):
        world.start("Feed", "failed")
    world.run("pause", ODD, "--for", "1d", "--reason", "x")
    box.advance("1m")
    for _ in range(2):
        world.run("submit", "load")
    world.run("submit", "load", "--delay", "1d")
    box.hold("Long")
    world.sweep("5m")
    done = world.run("metrics")
    assert done.code == 0, done.err
    return done.out


def test_how_each_job_stands(world, text):
    now = world.box.now.timestamp()
    wanted = {
        ("job_last_success_timestamp_seconds", "Night"): at("2027-03-01 23:10").timestamp(),
        ("job_last_result", "Night"): "succeeded",
        ("job_last_success_timestamp_seconds", "Feed"): 0,
        ("job_last_result", "Feed"): "failed",
        ("job_failure_streak", "Feed"): 2,
        ("job_muted", "Feed"): 1,
        ("job_muted", "Night"): 0,
        ("job_needs_attention", "Feed"): 1,
        ("job_paused", ODD): 1,
        ("job_guarded", "Night"): 1,
        ("job_guarded", "Night too"): 0,
        ("job_running_since_timestamp_seconds", "Long"): now - 300,
        ("job_running_since_timestamp_seconds", "Feed"): None,
        ("queue_depth", "Import"): 3,
        ("queue_due", "Import"): 2,
        ("queue_age_seconds", "Import"): 300,
        ("queue_depth", "Feed"): None,
        ("last_sweep_timestamp_seconds", "localhost"): now,
        ("up", "localhost"): 1,
    }
    found = samples(text)
    assert {key: found.get(key) for key in wanted} == wanted


def test_the_rules_and_the_manual_know_the_metrics_by_their_names(text):
    printed = set(re.findall(r"# TYPE (\w+)", text))
    assert set(re.findall(r"jobguard_\w+", ALERTS.read_text())) <= printed
    assert printed == set(re.findall(r"\| `(jobguard_\w+)`", (ALERTS.parents[2] / "docs/monitoring.md").read_text()))


@needs_promtool
def test_promtool_accepts_the_metrics_and_the_rules_fire_as_meant(text):
    for arguments in (["check", "metrics"], ["test", "rules", Path(__file__).with_name("alerts_test.yml")]):
        done = subprocess.run(["promtool", *arguments], input=text, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stdout + done.stderr


def test_a_single_server_that_is_down_is_written_as_down(tmp_path):
    done = jobguard("metrics", "--embedded", tmp_path / "gone.db", "--output", tmp_path / "jobguard.prom")
    assert done.code == 1 and samples((tmp_path / "jobguard.prom").read_text()) == {("up", "gone"): 0}


def test_the_sweep_serves_them_on_loopback(embedded_site):
    site = embedded_site
    site.live("", "ETL", history=["failed"])
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = ["--every", "1m", "--json", "--metrics-port", port, *site.target, "--embedded", site.folder / "gone.db"]
    with subprocess.Popen([*JOBGUARD, "sweep", *map(str, options)], stdout=subprocess.PIPE) as service:
        try:
            assert {json.loads(service.stdout.readline())["server"] for _ in range(2)} == {"agent", "gone"}
            found = samples(build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics").read().decode())
            listening = [each.laddr for each in psutil.net_connections() if each.status == "LISTEN"]
            second = jobguard("sweep", *options)
        finally:
            service.kill()
    assert (found["up", "agent"], found["up", "gone"], found["job_failure_streak", "ETL"]) == (1, 0, 1)
    assert {each.ip for each in listening if each.port == port} <= {"127.0.0.1"}
    assert second.code == 1 and "Metrics cannot be served" in second.err
