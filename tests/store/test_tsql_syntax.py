"""All T-SQL, generated scripts included, through Microsoft's parser at the SQL Server 2016 level."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from jobguard.model.launcher import SWEEP_FAILED_COMMAND, VERDICT_COMMAND
from jobguard.store.backend import Access
from jobguard.store.msdb import script
from tests.support.site import jobguard, on_demand, policy
from tests.support.tsql import STAND_IN, batches_of

SQL = Path(__file__).parents[2] / "sql"
MAXDOP = shutil.which("maxdop", path=Path(sys.executable).parent) or shutil.which("maxdop")
HOSTILE = "O'Brien] $(X)\nGO\n-- */ é"
NEWER = r"\b(STRING_AGG|TRIM|CONCAT_WS|TRANSLATE|GREATEST|LEAST|DATETRUNC|JSON_OBJECT|JSON_ARRAY|GENERATE_SERIES)\s*\("

pytestmark = pytest.mark.skipif(not MAXDOP, reason="No T-SQL was parsed: maxdop is not installed.")


def faults(text):
    command = [MAXDOP, "--parser-version", "2016"]
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8")
    return done.stderr if done.returncode == 1 or "pars" in done.stderr.lower() else ""


def parse(text):
    """The script, and its rollback with the comment marks taken off."""
    body, _, rollback = text.partition("-- Rollback:\n")
    assert "$(" not in text, "sqlcmd would substitute this"
    assert not faults(body)
    if "EXEC" in rollback:
        assert not faults(re.sub(r"(?m)^-- ", "", rollback))


def test_the_parser_does_refuse():
    assert (
        faults("SELECT FROM;")
        and faults("SELECT 1;\nGO\nEXEC p @a = 1 + 1;")
        and faults("SELECT 1 WHERE 1 IS DISTINCT FROM 2;")
    )


def test_install_and_uninstall():
    install = jobguard("install", "--script", "--operator", HOSTILE, "--timezone", "Romance Standard Time").out
    assert all(f"jobguard.{path.stem}" in install for path in SQL.glob("*/*.sql") if path.parent.name != "migrations")
    parse(install)
    parse(jobguard("uninstall", "--script").out)


@pytest.mark.parametrize("path", sorted(SQL.rglob("*.sql")), ids=lambda path: path.name)
def test_what_the_parser_misses(path):
    """Functions newer than 2016, variables that are undeclared or spelt in two cases, and dynamic SQL."""
    text = re.sub(r"('(?:[^']|'')*')|--.*", r"\1", path.read_text(encoding="utf-8"))
    assert not re.search(NEWER, text)
    for inner in re.findall(r"(?:EXEC \(|sp_executesql\s+)N'((?:[^']|'')*)'", text):
        assert not faults(inner.replace("''", "'"))
    code = re.sub(r"N?'(?:[^']|'')*'", "''", text)
    declared = set(re.findall(r"(@\w+) (?:n?var|n?char|bit|int|bigint|datetime|uniqueidentifier|TABLE)", code))
    code = re.sub(r"(?s)EXEC (@code = )?[\w.]+(.*?);", lambda call: re.sub(r"@\w+ = ", "", call[2]), code)
    assert set(re.findall(r"(?<!@)@\w+", code)) <= declared


def test_attach_detach_and_undelete(embedded_site):
    site = embedded_site
    box = site.live(on_demand("O'B*") + policy("auto_delete", jobs="Trace", after="1h"), HOSTILE, "Trace")
    parse(site.run("attach", "--script").out)
    parse(site.run("detach", "*", "--script").out)
    site.call("sp_add_jobstep", job_name="Trace", step_name=HOSTILE, command="SELECT '$(A)';\r\n" * 400)
    box.advance("2h")
    box.sweep()
    parse(site.run("undelete", "Trace", "--script").out)


def test_grants():
    kinds = ("login", "user", "role", "impersonate", "server_state", "cmdexec", "proxy_user", "submitter")
    for name in ("DOMAIN\\app", HOSTILE):
        grants = [Access(kind, name, name) for kind in kinds]
        parse(script.as_script(map(script.granting, grants), [f"{script.revoking(each)}\nGO" for each in grants]))


def test_the_verdict_step_the_stand_in_and_the_docs():
    for command in (VERDICT_COMMAND, SWEEP_FAILED_COMMAND):
        assert not faults(re.sub(r"\$\(ESCAPE_NONE\(\w+\)\)", "0x01", command))
    assert not faults("\nGO\n".join(batches_of(STAND_IN)))
    for page in SQL.parent.glob("docs/*.md"):
        for block in re.findall(r"(?s)```sql\n(.*?)```", page.read_text(encoding="utf-8")):
            assert not faults(block), page
