"""A policy that would run a request's parameter as code is refused, and the safe forms are not."""

import shlex
import tomllib

import pytest

from jobguard.config.library import Library
from jobguard.config.sources import from_document
from jobguard.engine.catalog import Catalog
from jobguard.model.errors import JobguardError
from jobguard.testing import Sandbox
from tests.support.site import on_demand

# Each line is a command, split as a shell would split it. Its key is a part of the refusal.
REFUSED = {
    """'load "$1"'""": r"""
        bash -c 'load {path}'
        /bin/sh -c {path}
        'C:\Program Files\Git\bin\BASH.EXE' -lc 'load {path}'
        bash -o pipefail -c 'load {path}'
        bash -euo pipefail -c 'load {path}'
        bash -c -x -- 'load {path}'
        bash +O extglob --rcfile rc -c 'load {path}'
        zsh {script}
        ksh93 -e jobs/{name}.sh
        bash -c 'cd ${HOME}'
        env A=1 -u B bash -c 'load {path}'
        sudo -u loader nohup timeout -s KILL 5 /bin/bash -c 'load {path}'
        timeout 5 bash -c 'load {path}'
        nice -n 5 flock -w 1 lock busybox sh -c 'load {path}'
        wsl -d Debian --exec bash -c 'load {path}'
        docker exec -u loader box sh -c 'load {path}'
    """,
    'run = "powershell"': r"""
        powershell -Command Import-Thing {path}
        PowerShell.exe -NoProfile -ExecutionPolicy Bypass load.ps1 {path}
        powershell load.ps1 -File x.ps1 {path}
        powershell /c load {path}
        powershell -c load -File x.ps1 {path}
        powershell -File {script}
        pwsh -nop -c load {path}
        pwsh -ep Bypass -Comm load {path}
        pwsh --command load {path}
        pwsh –Command load {path}
        pwsh -EncodedCommand {code}
        pwsh -ec {code}
        pwsh -wd jobs {script}
        pwsh -File {script}
    """,
    "sys.argv": r"""
        python -c 'load("{path}")'
        python3.12 -X utf8 -Ic 'load("{path}")'
        py -3 '-cload("{path}")'
        pythonw.exe -m {module}
        python -W ignore {script}
        uv run --with requests python -c 'load("{path}")'
    """,
    '"--", "{path}"': r"""
        perl -e 'load("{path}")'
        perl -lne print -e {code}
        perl -e 'print @ARGV' {path}
        perl -I lib -- {script}
        ruby -r json -e 'load "{path}"'
        node --eval 'load("{path}")'
        node -p 1 {path}
        node --require setup.js {script}
        php -d x=1 -r 'load("{path}");'
        awk '/{word}/' log
    """,
    "fixed script": """
        Rscript -e 'load("{path}")'
        cscript //nologo {script}
    """,
    'run = "procedure"': """
        sqlcmd -S . -Q "EXEC load '{path}'"
        SQLCMD.EXE -q{query}
        sqlcmd -i load.sql -v a=1 path={path}
        sqlcmd -i {script}
        sqlcmd -i load.sql {anything}
        osql /Q {query}
    """,
    ":'path'": """
        psql shop -c "CALL load('{path}')"
        psql --command={query}
        psql -f {script}
    """,
    "a script of your own": """
        ssh host load {path}
        su loader -c 'load {path}'
        mysql -e {query}
        sqlite3 shop.db {query}
    """,
    '"--exec"': """
        wsl load {path}
        wsl.exe -- load -e {path}
        wsl -d {name} -e load
    """,
    "change what": """
        env -S 'bash -c' {code}
        env LD_PRELOAD={path} load
        sudo -i load {path}
        flock lock -c 'load {path}'
        timeout {seconds} load
    """,
    "choose the program": """
        {program}
        env {program}
        timeout 5 {program}
    """,
    "cmd.exe": """
        CMD.EXE /c load {path}
        'load.cmd. ' {path}
        env load.bat {path}
    """,
}
ALLOWED = r"""
    bash -c 'load "$1"' _ {path}
    bash -euo pipefail -c 'load "$1"' _ {path}
    bash -c 'cd ${{HOME}} ${HOME:-/} ${1}; echo {{name}} {a,b}'
    sh load.sh -c {config}
    python -c 'import sys' {path}
    python -cpass {path}
    python load.py -c {config}
    python -X utf8 -m loader {path}
    pwsh -File x.ps1 {path}
    pwsh -NoProfile /jobs/x.ps1 -Command {path}
    powershell.exe -NoProfile -ExecutionPolicy Bypass -File x.ps1 -Command {path}
    powershell -Command Get-Date
    perl -e 'print @ARGV' -- {path}
    perl -w load.pl -e {path}
    node load.js {path}
    php -f load.php -- {path}
    awk -v word={word} '$1 == word' log
    sqlcmd -d {database} -Q 'EXEC dbo.load'
    psql -v path={path} -f load.sql
    ssh host uptime
    wsl -d Debian -e load {path}
    load --language python -c {config}
    load sh {path}
    timeout 5 load --shell sh -c {config}
    env FILE={path} bash -c 'load "$FILE"'
    sudo -u loader python load.py {path}
    docker run image load {path}
    cmd /c dir
"""


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


def problems(**method):
    document = tomllib.loads(on_demand(load=method))
    return "\n".join(Library([from_document("p.toml", document)], Catalog()).problems())


@pytest.mark.parametrize(("line", "words"), [(line, words) for words in REFUSED for line in lines(REFUSED[words])])
def test_a_parameter_that_would_be_code_is_refused(line, words):
    assert words in problems(run="command", command=shlex.split(line))


@pytest.mark.parametrize("line", lines(ALLOWED))
def test_a_parameter_that_stays_data_is_allowed(line):
    assert problems(run="command", command=shlex.split(line)) == ""


@pytest.mark.parametrize(("run", "script"), [("python", "-c"), ("powershell", "load.bat")])
def test_a_script_that_is_not_one_gets_no_parameter(run, script):
    assert 'run = "command"' in problems(run=run, script=script, arguments=["{path}"])
    assert problems(run=run, script=script, arguments=["fixed"]) == ""


@pytest.mark.parametrize(
    ("unsafe", "safe"),
    [
        (["bcp", "SELECT {n}", "queryout", "f"], ["bcp", "Sales.dbo.orders", "in", "{path}"]),
        (["java", "-jar", "{path}"], ["java", "-Xmx1g", "-jar", "load.jar", "{path}"]),
        (["sed", "-e", "s/a/{n}/", "f"], ["sed", "-e", "s/a/b/", "--", "{path}"]),
        (["DTExec.exe", "/F", "{path}"], ["dtexec", "/F", "load.dtsx"]),
    ],
)
def test_a_dbas_own_tools(unsafe, safe):
    Sandbox(on_demand(load={"run": "command", "command": safe}))
    with pytest.raises(JobguardError, match="parameter"):
        Sandbox(on_demand(load={"run": "command", "command": unsafe}))
