"""Policy files as people save and mistype them."""

import codecs
import json
from pathlib import Path

import pytest

from jobguard.config import sources
from jobguard.config.library import Library
from jobguard.engine.catalog import Catalog
from jobguard.model.snapshot import PolicyRow, WindowRow
from tests.support.site import jobguard, on_demand, policy

CLEAN = policy("window", "hours", ["Clôture *"], allow=["Mon-Fri 08:00-17:00"]) + policy("delay", failures=3, for_="3h")


def load(tmp_path, content):
    path = tmp_path / "p.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Library(sources.from_path(str(tmp_path)), Catalog())


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace(" = ", "\xa0=\xa0").replace("\n", "\r\xa0 ").encode(),
    ],
    ids=["bom", "utf-16", "utf-16-be", "crlf", "pasted"],
)
def test_a_file_as_windows_saves_it_is_the_same(tmp_path, content):
    assert [each.raw for each, _ in load(tmp_path, content).policies()] == [
        each.raw for each, _ in load(tmp_path, CLEAN).policies()
    ]
    assert len(load(tmp_path, content).entries) == 2


def test_case_spacing_and_dashes_do_not_matter(tmp_path):
    library = load(tmp_path, policy(" Mute–Alerts ", "p", " etl ", failures="3", mode="OBSERVE", remind="2 Days"))
    ((_, read),) = library.policies()
    assert (read.kind, read.mode, read.failures, read.jobs, read.remind.days) == (
        "mute_alerts",
        "observe",
        3,
        ("etl",),
        2,
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (policy("windw", "p", allow="Mon"), ["windw", "did you mean 'window'"]),
        (policy("window", "p", alow="Mon"), ["alow", "did you mean 'allow'"]),
        (policy("window", "p", allow=["Mon", "Mnday"]), ["'Mnday'", "monday"]),
        (policy("window", "p", allow="Mon", mode="observ"), ["observ", "did you mean 'observe'"]),
        (policy("window", "p", allow="Mon", timezone="Mars/Olympus"), ["Mars/Olympus"]),
        (policy("window", "p"), ["needs allow"]),
        (policy("window", "p", [], allow="Mon"), ["jobs or categories"]),
        (policy("delay", "p", failures=3, for_=500), ["for = 500", "units"]),
        (policy("delay", "p", failures=3), ["for is missing"]),
        (policy("delay", "p", failures=0, for_="1h"), ["failures = 0"]),
        (policy("delay", "p", failures=True, for_="1h"), ["failures"]),
        (policy("delay", "p", failures=1, for_="2h", max="1h"), ["max = 1h"]),
        (policy("auto_delete", "p", after="30 days"), ["needs a category"]),
        (policy("auto_delete", "p", ["tmp *", "?*"], categories="*", after="30 days"), ["needs a category"]),
        (policy("auto_delete", "p", "x", after=1830211200), ["1830211200"]),
        (policy("auto_delete", "p", "x", after="01/02/2027"), ["01/02/2027", "2027-12-31"]),
        ('[policy.p]\njobs = "x"\nknd = "window"', ["knd", "'kind'"]),
        (on_demand(load={"run": "comand"}), ["method.load", "did you mean 'command'"]),
        (on_demand(load={"run": "command", "command": ["D:\temp\\x.exe"]}), ["control character", "single quotes"]),
        (on_demand(load={"run": "command", "command": ["load.BAT ", "{path}"]}), [".bat"]),
        (on_demand(load={"run": "command", "command": ["{program}"]}), ["choose the program"]),
        (on_demand(load={"run": "procedure", "procedure": "dbo.load"}), ["three-part"]),
        (on_demand(load={"run": "steps", "atempts": 2}), ["did you mean 'attempts'"]),
        (on_demand(a={"run": "steps"}, b={"run": "command", "command": "x"}), ["mixes"]),
    ],
    ids=lambda each: each[0] if isinstance(each, list) else "",
)
def test_a_refusal_names_file_policy_and_value(tmp_path, text, words):
    problem = "\n".join(load(tmp_path, text).problems())
    assert all(word in problem for word in ["p.toml", "policy '", *words]), problem


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("[polcy.p]\nkind = 'window'", "did you mean 'policy'"),
        ("[[policy]]\nkind = 'window'", "[policy.NAME]"),
        ('[policy.p]\nscript = "C:\\jobs"', "single quotes"),
        ("[policy.p]\nfor = 3h", "straight quotes"),
        ("# Clôture".encode("cp1252"), "save it as UTF-8"),
        ("#" * 2_000_001, "larger than"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ("".join(f"[policy.p{n}]\n" for n in range(5001)), "more than 5,000"),
    ],
    ids=lambda each: str(each)[:12],
)
def test_an_unreadable_file_is_refused_with_its_cause(tmp_path, content, words):
    (problem,) = load(tmp_path, content).problems()
    assert "p.toml" in problem and words in problem


def test_one_name_in_two_files_is_refused(tmp_path):
    (tmp_path / "other.TOML").write_text(policy("auto_disable", "HOURS", failures=1))
    (tmp_path / ".#p.toml").write_text("an editor's lock file")
    (problem,) = load(tmp_path, CLEAN).problems()
    assert "other.TOML" in problem and "p.toml" in problem


def test_a_notifiers_url_is_never_repeated(tmp_path):
    problems = load(
        tmp_path, '[notifier.chat]\nkind = "apprise"\nurls = [["json://secret"], "json://secret\\t"]'
    ).problems()
    assert problems and "secret" not in str(problems)


def test_rows_go_through_the_same_validator():
    rows = [PolicyRow("hours ", "Window", json.dumps({"jobs": "ETL", "notify": None}))]
    ranges = [WindowRow("HOURS", "Monday  ", "20:00:00", "23:59:59")]
    ((_, read),) = Library(sources.from_rows(rows, ranges), Catalog()).policies()
    assert [str(each) for each in read.allow] == ["Monday 20:00:00-23:59:59"]
    for settings, words in (("{jobs", "not valid JSON"), ("[]", "JSON object"), ('{"jobs": 1, "jobs": 2}', "twice")):
        (problem,) = Library(sources.from_rows([rows[0]._replace(settings=settings)], []), Catalog()).problems()
        assert "row 'hours'" in problem and words in problem


def test_the_command_exits_0_or_1(tmp_path):
    assert jobguard("validate", Path(__file__).parents[2] / "policies").code == 0
    assert jobguard("validate", tmp_path).code == 1
    load(tmp_path, policy("windw"))
    refused = jobguard("validate", tmp_path, tmp_path / "missing.toml")
    assert refused.code == 1 and "windw" in refused.err and "missing.toml" in refused.err


SECRET_URL = "slack://T0KEN/secret"
DISABLE = '[policy.p]\nkind = "auto_disable"\njobs = "A"\nfailures = 1\n'


@pytest.mark.parametrize(
    "text",
    [
        f'{DISABLE}notifier = "{SECRET_URL}"',
        f'{DISABLE}notify = "{SECRET_URL}"',
        f'{DISABLE}notifier = ["{SECRET_URL}"]',
        f'{DISABLE}notifier = {{ urls = "{SECRET_URL}" }}',
        f'[notifier]\nurls = ["{SECRET_URL}"]',
        f'{DISABLE}notifier = "mailto://me:pa ss T0KEN@example.com"',
        '[notifier]\ntoken = "T0KEN"',
        f'[notifier.chat]\nkind = "{SECRET_URL}"',
        '[notifier.chat]\nkind = "apprise"\nurl = "T0KEN\\t"',
        f'[notifier."{SECRET_URL}"]',
    ],
)
def test_a_misplaced_url_is_refused_and_never_printed(tmp_path, text):
    (tmp_path / "p.toml").write_text(text)
    for extra in ([], ["--json"]):
        ran = jobguard("validate", tmp_path, *extra)
        assert ran.code == 1 and "t0ken" not in (ran.out + ran.err).lower()


@pytest.mark.parametrize("form", ["{key} = 1", "[{key}]", "x = {{ {key} = 1 }}"])
@pytest.mark.parametrize("part", ["a", '"a\\"" ', "'a'"])
def test_a_very_long_key_is_refused_before_it_is_parsed(tmp_path, form, part):
    (tmp_path / "p.toml").write_text(form.format(key=".".join([part] * 2000)))
    assert "more than 50 dotted parts" in jobguard("validate", tmp_path).err


@pytest.mark.parametrize("setting", ['timeout = "5m"', "workers = 2"])
def test_steps_refuses_what_it_cannot_honour(tmp_path, setting):
    text = f'[policy.p]\nkind = "on_demand"\njobs = "A"\n[policy.p.method.m]\nrun = "steps"\n{setting}'
    (tmp_path / "p.toml").write_text(text)
    ran = jobguard("validate", tmp_path)
    assert ran.code == 1 and "remove" in ran.err
