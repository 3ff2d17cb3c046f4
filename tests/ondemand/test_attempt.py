"""One attempt at one request: what its workload is given, and how it is stopped."""

from types import SimpleNamespace

import pytest

from jobguard.api import JobguardError, WorkFailedError, Workload
from jobguard.embedded.sqlite.backend import Sqlite
from jobguard.ondemand.attempt import Attempt
from jobguard.plugins.procedure import Procedure
from jobguard.store.backend import Returned
from jobguard.store.queue import Lease, Result

LEASE = Lease(41, 2, "load", '{"path": "orders.csv"}', False)


class Server:
    """It notes what it is asked, and does `meanwhile` in the middle of each call."""

    def __init__(self):
        self.asked, self.meanwhile = [], lambda: None

    def query(self, sql, *parameters, keep=None):
        return self.run_procedure(sql, (parameters, keep)).code

    def run_procedure(self, procedure, arguments):
        self.asked.append((procedure, arguments))
        self.meanwhile()
        return Returned(7)

    def another(self, query_seconds):
        self.asked.append(("another", query_seconds))
        return self

    def cancel(self):
        self.asked.append("cancel")

    def close(self):
        self.asked.append("close")


def attempt(run=None, server=None, lease=LEASE, timeout="30s"):
    """At a third party's workload, whose `run` is the given function."""
    workload = type("Theirs", (Workload,), {"run": lambda self, work: run(work), "__module__": "acme"})
    return Attempt(lease, workload(timeout=timeout), lambda: server)


def fail(error):
    raise error


def test_a_workload_is_told_its_request_and_its_output_is_kept(clock):
    result = attempt(lambda work: (work.request_id, work.attempt, work.parameters)).run()
    assert result == Result(LEASE, True, "(41, 2, {'path': 'orders.csv'})")


@pytest.mark.parametrize("nothing", [None, ""])
def test_work_may_succeed_with_no_output(clock, nothing):
    assert attempt(lambda work: nothing).run() == Result(LEASE, True, None)


@pytest.mark.parametrize(
    ("error", "output"), [(KeyError("path"), "KeyError: 'path'"), (SystemExit(0), "SystemExit: 0")]
)
def test_anything_that_a_workload_raises_fails_its_request_alone(clock, error, output):
    assert attempt(lambda work: fail(error)).run() == Result(LEASE, False, output)


@pytest.mark.parametrize(
    ("error", "output"), [(WorkFailedError("two\nlines"), "two\nlines"), (OSError("no\ndisk"), "OSError: no disk")]
)
def test_a_failure_keeps_the_lines_of_its_output_and_a_fault_is_named(error, output):
    server = Server()
    server.meanwhile = lambda: fail(error)
    assert Attempt(LEASE, Procedure(procedure="a.b.c"), lambda: server).run() == Result(LEASE, False, output)


def test_parameters_that_cannot_be_read_fail_the_request_and_launch_nothing(clock):
    launched = []
    result = attempt(launched.append, lease=LEASE._replace(parameters='{"n": 1e999}')).run()
    assert not result.succeeded and "too large" in result.output and not launched


@pytest.mark.parametrize(("takes", "succeeded"), [(34.5, True), (35.5, False)])
def test_a_plugin_that_ignores_its_timeout_is_given_up_five_seconds_later(clock, takes, succeeded):
    assert attempt(lambda work: clock.sleep(takes)).run().succeeded is succeeded


def test_a_built_in_workload_is_waited_for_however_long_its_rollback_takes(clock):
    server = Server()
    server.meanwhile = lambda: clock.sleep(500)
    workload = Procedure(procedure="a.b.c", timeout="30s", check_return_code=False)
    assert Attempt(LEASE, workload, lambda: server).run().succeeded and clock.now == 500


def test_an_attempt_is_stopped_at_its_timeout_and_not_before(clock):
    work = attempt(server=Server())
    clock.sleep(29.5)
    work.abort_if_late()
    assert (work.seconds_used(), work.seconds_left()) == (29.5, 0.5) and work.run_procedure("load", {}) == 7
    clock.sleep(0.5)
    work.abort_if_late()
    with pytest.raises(WorkFailedError, match="attempt was stopped"):
        work.run_procedure("load", {})


@pytest.mark.parametrize("call", [("run_sql", "SELECT 1"), ("run_procedure", "load", {}), ("run_process", ["load"])])
def test_a_stopped_attempt_starts_nothing_more_and_keeps_the_first_reason(clock, call):
    server = Server()
    work = attempt(lambda work: getattr(work, call[0])(*call[1:]), server)
    work.abort("Its lease ran out.")
    work.abort("It timed out.")
    assert work.run() == Result(LEASE, False, "The attempt was stopped.\nIts lease ran out.") and not server.asked


def test_stopping_an_attempt_cancels_the_call_in_hand_and_no_later_one():
    server = Server()
    work = attempt(server=server)
    server.meanwhile = lambda: work.abort("Stop.")
    work.run_procedure("load", {"path": "a"})
    work.abort("Stop.")
    assert server.asked == [("load", {"path": "a"}), "cancel"]


def test_a_stopped_attempt_can_clean_up_on_a_connection_of_its_own_with_a_time_limit():
    server = Server()
    work = attempt(server=server)
    work.abort("Stop.")
    work.clean_up("EXEC stop ?", 5)
    assert server.asked == [("another", 20), ("EXEC stop ?", ((5,), 1)), "close"]


def test_a_workloads_query_keeps_only_its_last_thousand_rows():
    count = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < ?) SELECT n FROM c"
    server = Sqlite.new()
    assert attempt(server=server).run_sql(count, 1500) == [{"n": n} for n in range(501, 1501)]
    server.close()


@pytest.mark.parametrize("name", ["", "a = 1; --", "a b", "a\n", "x" * 128])
def test_a_parameters_name_that_could_be_sql_never_reaches_the_server(name):
    server = Server()
    with pytest.raises(WorkFailedError, match="cannot be the name"):
        attempt(server=server).run_procedure("load", {"x" * 127: 1, name: 1})
    assert not server.asked and attempt(server=server).run_procedure("load", {"x" * 127: 1}) == 7


@pytest.fixture
def program(monkeypatch):
    """In place of a real process. Set what `wait` does."""
    process = SimpleNamespace(killed=0)

    def start(command, environment, stdin, on_progress):
        process.command, process.environment = command, environment
        return process

    process.kill_tree = lambda: setattr(process, "killed", process.killed + 1)
    monkeypatch.setattr("jobguard.ondemand.process.Process", start)
    return process


def test_a_program_is_told_its_request_and_attempt(program):
    program.wait = lambda: (0, "loaded")
    assert attempt().run_process(["load.exe"], {"MODE": "full"}) == "loaded" and program.command == ["load.exe"]
    assert program.environment.pop("JOBGUARD_RESULT_FILE")
    assert program.environment == {"JOBGUARD_REQUEST_ID": "41", "JOBGUARD_ATTEMPT": "2", "MODE": "full"}


@pytest.mark.parametrize(("code", "output", "start"), [(1, "no file", "no file\nThe"), (-9, "", "The")])
def test_any_exit_code_but_zero_fails_with_the_programs_output(program, code, output, start):
    program.wait = lambda: (code, output)
    with pytest.raises(JobguardError, match=rf"^{start} .*exit code {code}\."):
        attempt().run_process(["load.exe"])


def test_stopping_an_attempt_kills_its_program_only_while_that_runs(program):
    work = attempt()
    program.wait = lambda: work.abort("Stop.") or (0, "")
    work.run_process(["load.exe"])
    work.abort("Stop.")
    assert program.killed == 1
