"""Commands on several servers."""

import socket
import threading
from argparse import Namespace

import pytest

from jobguard.cli import connection
from jobguard.cli.main import main
from jobguard.cli.targets import targets
from jobguard.config.selector import is_for_server
from jobguard.model.errors import JobguardError
from jobguard.testing import Sandbox, play
from tests.support.site import Ran, jobguard, policy
from tests.support.tsql import CONNECTION

PASSWORD = "hunter2"
PAUSE = ["pause", "--for", "1h", "--reason", "patching"]
COMMANDS = [
    ["install"], ["attach", "--yes"], ["status"], ["doctor"], [*PAUSE, "*"], ["resume", "*"], ["history"],
    ["report"], ["metrics"], ["sweep"],
]  # fmt: skip


@pytest.fixture
def on_all(tmp_path, monkeypatch, capsys):
    """Runs a command on `east`, which has an ETL job too, and `west`. One folder has their policies."""
    monkeypatch.chdir(tmp_path)
    for name, jobs in {"east": ["Backup", "ETL"], "west": ["Backup"]}.items():
        box = Sandbox()
        for job in jobs:
            box.add_job(job, attach=False, history=["failed"])
        box.store.backend.save(f"{name}.db")
    (tmp_path / "p.toml").write_text(policy("mute_alerts", failures=3) + policy("window", deny="daily", servers="e*"))
    (tmp_path / "servers.txt").write_text("east.db\nwest.db\n")

    def run(*arguments):
        return Ran(main([*map(str, arguments), "--servers", "servers.txt"]), *capsys.readouterr())

    assert run("install", "--policies", "p.toml").code == 0 and run("attach", "--yes").code == 0
    return run


def test_one_folder_serves_all_and_each_row_names_its_server(on_all):
    assert [(each["server"], each["job"], each["policies"]) for each in on_all("status", "--json").json] == [
        ("east", "Backup", ["mute_alerts", "window"]),
        ("east", "ETL", ["mute_alerts", "window"]),
        ("west", "Backup", ["mute_alerts"]),
    ]
    assert [line.split()[0] for line in on_all("status").out.splitlines()] == ["Server", "east", "east", "west"]
    assert [jobguard("check", "--job", "Backup", "--embedded", f"{each}.db").code for each in ("east", "west")] == [
        10,
        0,
    ]
    assert "west: servers: The policy 'window' is only for other servers" in on_all("doctor").out


@pytest.mark.parametrize("command", COMMANDS, ids=lambda each: each[0])
@pytest.mark.parametrize("trouble", ["down", "hung"])
def test_a_server_in_trouble_is_reported_and_holds_up_no_other(on_all, monkeypatch, command, trouble):
    on_all("sweep")
    open_backend, released = connection.open_backend, threading.Event()

    def troubled(args, *more, **options):
        if args.connection:
            released.wait(60 if trouble == "hung" else 0)
            raise JobguardError(f"The driver refused {args.connection[0]}")
        return open_backend(args, *more, **options)

    monkeypatch.setattr(connection, "open_backend", troubled)
    options = ["--connection", f"SERVER=north;UID=me;PWD={PASSWORD}", "--deadline", "1s"]
    text, as_json = on_all(*command, *options), on_all(*command, *options, "--json")
    released.set()
    objects = [*as_json.json["jobs"], *as_json.json["errors"]] if command == ["report"] else as_json.json
    assert (text.code, as_json.code) == (1, 1) and {each["server"] for each in objects} == {"east", "west", "north"}
    assert "north" in text.out + text.err and PASSWORD not in "".join([*text[1:], *as_json[1:]])
    if command == ["report"]:
        with open("jobguard-report.html", encoding="utf-8") as page:
            assert "could not be read" in (html := page.read()) and PASSWORD not in html


def test_the_servers_are_worked_on_at_the_same_time(on_all, monkeypatch):
    open_backend, both = connection.open_backend, threading.Barrier(2, timeout=30)
    monkeypatch.setattr(connection, "open_backend", lambda *a, **k: (both.wait(), open_backend(*a, **k))[1])
    assert [on_all(*command).code for command in COMMANDS if command != ["doctor"]] == [0] * (len(COMMANDS) - 1)


def test_a_name_need_not_be_on_every_server_but_must_be_on_one(on_all):
    paused = on_all(*PAUSE, "ETL", "Backup")
    assert (paused.code, len(paused.out.splitlines())) == (0, 3) and "No job matches 'ETL' on west." in paused.err
    resumed = on_all("resume", "ETL", "Bakup")
    assert (resumed.code, resumed.out) == (1, "east: ETL: resumed.\n") and "'Bakup' on any server" in resumed.err


def test_attach_asks_once_for_all_the_servers(on_all):
    assert on_all("detach", "Backup").code == 0
    refused = on_all("attach", "Backup")
    assert refused.code == 1 and "attaching 2 jobs needs --yes" in refused.err
    assert [each["job"] for each in on_all("status", "--json").json if each["attached"]] == ["ETL"]
    assert "name only one" in on_all("attach", "--script").err


@pytest.mark.engine
def test_a_server_that_accepts_and_never_answers(engine_site):
    engine_site.live("", "ETL")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        name = f"127.0.0.1,{silent.getsockname()[1]}"
        done = engine_site.run("status", "--json", "--deadline", "3s", "--connection", f"SERVER={name};{CONNECTION}")
    assert done.code == 1 and [each.get("job", each["server"]) for each in done.json] == ["ETL", name]


def names_in(tmp_path, content):
    (tmp_path / "servers.txt").write_bytes(content)
    args = Namespace(server=None, connection=None, embedded=None, servers=[str(tmp_path / "servers.txt")])
    return [(each.way, each.name) for each in targets(args)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_list_as_people_save_it(tmp_path, encoding):
    lines = [
        "# production", "SQL01  ", "", '"sql02\\ERP"', "\tsql01 # again", "tcp:sql03.corp.example, 1433  # DR",
        "Driver={x};PWD={a;Server=b #c}}};Server={sql04};", "SERVER=sql04 # PWD=x", f"SERVER=sql05 PWD={PASSWORD}",
        "lab/test.db",
    ]  # fmt: skip
    assert names_in(tmp_path, "\r\n".join(lines).encode(encoding)) == [
        ("server", "SQL01"),
        ("server", "sql02\\ERP"),
        ("server", "tcp:sql03.corp.example, 1433"),
        ("connection", "sql04"),
        ("connection", "sql04 (2)"),
        ("connection", "connection"),
        ("embedded", "test"),
    ]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "lists no server"),
        ("# SQL01", "lists no server"),
        (f"SQL01\nSQL02 sa {PASSWORD}", "line 2 is not"),
        (f"mssql://sa:{PASSWORD}@SQL01", "line 1 is not"),
        (f"Data Source=SQL01;Password={PASSWORD}", "line 1 has no SERVER="),
        ("\n".join(f"SQL{n}" for n in range(1001)), "at most 1,000"),
    ],
    ids=range(6),
)
def test_a_bad_list_is_refused(tmp_path, content, words):
    with pytest.raises(JobguardError, match=words) as refused:
        names_in(tmp_path, content.encode())
    assert PASSWORD not in str(refused.value)


@pytest.mark.parametrize("option", ["--server", "--servers", "--embedded", "--conection", "--deadline"])
def test_a_connection_string_in_the_wrong_place_is_not_printed(capsys, tmp_path, option):
    assert main(["status", "--embedded", str(tmp_path / "x.db"), option, f"Server=x;Password={PASSWORD}"]) == 1
    assert PASSWORD not in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("servers", "server", "applies"),
    [
        ("sql01", "SQL01", True),
        ("sql01", "SQL01\\ERP", False),
        (["x", "SQL01\\*"], "SQL01\\ERP", True),
        ("tcp:sql01.corp.example\\erp,1433", "SQL01\\ERP", True),
        ("*.corp.example", "SQL01", False),
        ("prod", "prod.abc.database.windows.net", True),
        ("prod.xyz.database.windows.net", "prod.abc.database.windows.net", False),
        ("SQL%", "other", True),
        (7, "other", True),
    ],
)
def test_which_servers_a_policy_is_for(servers, server, applies):
    """One whose `servers` is a mistake is not dropped, so that it is refused and reported."""
    assert is_for_server({"servers": servers}, server) is applies


def test_a_renamed_server_that_loses_a_policy_says_so():
    box = Sandbox(policy("window", deny="daily", servers="SQL01"), server="SQL01")
    box.add_job("ETL")
    assert box.start("ETL").verdict == "skip"
    box.store.query("UPDATE server SET name = 'SQL02'")
    box.guard.forget()
    assert box.sweep() == ["unguarded"]


def test_a_scenario_must_say_which_server_it_is():
    text = 'start = "2027-03-01"\nend = "2027-03-02"\n[job.ETL]\n' + policy("window", deny="daily", servers="SQL01")
    assert play(f'server = "SQL01"\n{text}')["jobs"]
    with pytest.raises(JobguardError, match="say which one"):
        play(text)


def test_doctor_finds_a_policy_that_is_for_none_of_the_servers(on_all, tmp_path):
    assert "none of these" not in on_all("doctor").err
    (tmp_path / "p.toml").write_text(policy("window", deny="daily", servers="eats"))
    assert "none of these" in on_all("doctor").err


def test_install_makes_no_agent_for_a_file_that_is_missing_from_a_list(on_all, tmp_path):
    assert on_all("install", "--embedded", "gone.db").code == 1 and not (tmp_path / "gone.db").exists()


def test_a_single_server_has_a_deadline_too(embedded_site):
    embedded_site.sql("PRAGMA locking_mode = EXCLUSIVE")
    embedded_site.sql("BEGIN EXCLUSIVE")
    done = embedded_site.run("status", "--deadline", "1s")
    assert done.code == 1 and "had not finished after 1s" in done.err
