"""`validate --show` prints when each window is next open."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from jobguard.cli.main import main
from tests.support.site import Ran, jobguard, plugin_package, policy

PLUGIN = """
from datetime import timedelta
from jobguard.api import Policy, hookimpl

class Soon(Policy):
    kind = "soon"
    broken: bool = False

    def open_times(self, start, end, zone):
        if self.broken:
            raise RuntimeError("no calendar")
        return [(start + timedelta(hours=hours), start + timedelta(hours=hours + 2)) for hours in (2, 1)]

@hookimpl
def jobguard_policies():
    return [Soon]
"""


@pytest.fixture
def show(embedded_site, capsys, monkeypatch):
    """On a server in Berlin, where it is 09:00 on Monday 1 March 2027."""
    site = embedded_site
    site.sandbox(timezone="Europe/Berlin")
    monkeypatch.setattr("jobguard.cli.connection.open_backend", lambda *arguments, **options: site.backend)

    def show(policies, *options):
        site.write(policies)
        code = main(["validate", str(site.policies), "--show", *map(str, site.target), *options])
        return Ran(code, *capsys.readouterr())

    return show


def test_five_stretches_are_merged_across_midnight(show):
    lines = show(policy("window", "weekend", allow="Fri 18:00 - Mon 09:29", mode="observe")).out.splitlines()
    assert lines[2:5] == [
        "weekend (observing), in Europe/Berlin (the server's time zone):",
        "  open from now until Mon 2027-03-01 09:30",
        "  open from Fri 2027-03-05 18:00 until Mon 2027-03-08 09:30",
    ]
    assert lines[7:] == ["  open from Fri 2027-03-26 18:00 until Mon 2027-03-29 09:30"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"allow": "daily"}, "always open in the next 400 days"),
        ({"allow": "2020-01-01"}, "never opens in the next 400 days"),
        ({"deny": "2027-03-01"}, "open from Tue 2027-03-02 00:00 until beyond the next 400 days"),
        (
            {"allow": "Tue", "timezone": "Asia/Tokyo"},
            "Asia/Tokyo (the policy's time zone):\n  open from Tue 2027-03-02",
        ),
    ],
)
def test_what_is_said(show, settings, words):
    assert words in show(policy("window", **settings)).out


def test_policies_without_a_window_are_left_out(show):
    policies = policy("mute_alerts", failures=1) + policy("window", allow="Mon", mode="off")
    assert show(policies).out.endswith("No policy in force has a window.\n")


def test_json_has_the_valid_windows_beside_the_problems(show):
    ran = show(policy("window", "once", allow="2027-07-01") + policy("window", "bad", allow="Mnday"), "--json")
    stretch = {"opens": "2027-07-01T00:00:00+02:00", "closes": "2027-07-02T00:00:00+02:00"}
    assert ran.code == 1
    assert ran.json["windows"] == {
        "once": {"timezone": "Europe/Berlin", "always_open": False, "open": [stretch], "error": None}
    }


def test_a_plugins_window_is_shown_without_a_server(tmp_path):
    environment = plugin_package(tmp_path, "soon", PLUGIN)
    (tmp_path / "p.toml").write_text(policy("soon", "good") + policy("soon", "bad", broken=True))
    windows = jobguard("validate", tmp_path / "p.toml", "--show", "--json", **environment).json["windows"]
    (stretch,) = windows["good"]["open"]
    length = datetime.fromisoformat(stretch["closes"]) - datetime.fromisoformat(stretch["opens"])
    assert length.total_seconds() == 3 * 3600
    assert "no calendar" in windows["bad"]["error"]


def test_without_a_server_the_zone_is_this_machines(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("tzlocal.get_localzone", lambda: ZoneInfo("America/Chicago"))
    (tmp_path / "p.toml").write_text(policy("window", allow="Mon"))
    assert main(["validate", str(tmp_path), "--show"]) == 0
    assert "in America/Chicago (this machine's time zone)" in capsys.readouterr().out
