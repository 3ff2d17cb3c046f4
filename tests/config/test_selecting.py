"""Which jobs a name or a pattern selects."""

import pytest

from jobguard.model.errors import JobguardError
from jobguard.testing import Sandbox
from tests.support.site import policy

LONG_DASH, HYPHEN = "Export – Daily", "Export - Daily"


@pytest.mark.parametrize("key", ["jobs", "exclude", "categories"])
@pytest.mark.parametrize("pattern", ["%KEEP%", "Trace%", "ETL%Load", "Backup 2024%", "ETL[_]*", "Load[0-9]"])
def test_a_like_pattern_is_refused(key, pattern):
    with pytest.raises(JobguardError, match=r"LIKE pattern; write \*"):
        Sandbox(policy("auto_delete", **{"jobs": "Trace *", "after": "1h", key: [pattern]}))


@pytest.mark.parametrize("name", ["Top 10% report", "Sample 2.5%", "[Prod] Load", "load_file"])
def test_a_name_that_only_has_such_characters_is_a_name(name):
    box = Sandbox(policy("window", jobs=name, deny="daily"))
    box.add_job(name)
    assert box.start(name).skipped


def test_a_new_policy_with_a_like_pattern_is_told_though_it_selects_nothing(site, run):
    site.live("", "ETL Sales")
    site.write(policy("window", jobs="ETL%", deny="daily"))
    assert "LIKE" in run("check", "--job", "ETL Sales").out


@pytest.mark.parametrize(
    ("written", "jobs", "selected"),
    [
        (LONG_DASH, [LONG_DASH, HYPHEN], [LONG_DASH]),
        (HYPHEN.lower(), [LONG_DASH, HYPHEN], [HYPHEN]),
        (LONG_DASH, [HYPHEN], [HYPHEN]),
        ("A B", ["A B", "A  B"], ["A B"]),
        ("Ready?", ["Ready?", "Ready!"], ["Ready?"]),
        ("ETL *", ["ETL *", "ETL 1"], ["ETL *", "ETL 1"]),
    ],
)
def test_an_exact_name_selects_that_job_alone(site, written, jobs, selected):
    box = site.sandbox(policy("window", jobs=written, deny="daily"))
    for name in jobs:
        box.add_job(name)
    assert [name for name in jobs if box.start(name).skipped] == selected


def test_so_it_does_in_a_command(site, run):
    box = site.sandbox()
    for name in (LONG_DASH, HYPHEN, "Load *", "Load 1", "-old"):
        box.add_job(name)
    pause = ("pause", "--for", "1h", "--reason", "x", "--json")
    for name in (LONG_DASH, "Load *"):
        assert [each["job"] for each in run(*pause, name).json] == [name]
    assert [each["job"] for each in run(*pause, "Load 1", "--", "-old").json] == ["-old", "Load 1"]
    assert run("explain", "--", "-old").code == 0 and run("check", "--job", "-old").code == 10
    assert "put the options first" in run("resume", "--", "-old", "--server", "db2").err
    refused = run("detach", "*", "--exclude", "%Daily%")
    assert refused.code == 1 and "LIKE" in refused.err and len(site.store.snapshots()[1]) == 5


def test_doctor_lists_patterns_that_match_nothing(site, run):
    site.live(policy("window", jobs=["ETL*", "Lod *"], exclude=["ETL_Audit"], deny="2020-01-01"), "ETL", "ETL Audit")
    idle = [each["text"] for each in run("doctor", "--json").json if "matches nothing" in each["text"]]
    assert len(idle) == 2 and "jobs has 'Lod *'" in idle[0] and "exclude has 'ETL_Audit'" in idle[1]
