"""An application that takes uploaded CSV files and has them loaded on demand.

    python examples/uploads/app.py [FILE.csv ...]

It runs on the embedded Agent, in a temporary folder. On SQL Server, `upload` gets a pyodbc connection and
stays as it is, and Agent does what `every_minute` does here.
"""

import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import uuid
from contextlib import closing
from pathlib import Path

from jobguard.client import Client

HERE = Path(__file__).resolve().parent
POLICY = f"""
[policy.imports]
kind = "on_demand"
jobs = ["Import"]

[policy.imports.method.load_file]
run = "python"
script = {json.dumps(str(HERE / "load.py"), ensure_ascii=False)}
arguments = ["{{path}}"]
workers = 2
"""
SERVER = """
start = 2020-01-01T00:00:00
end = 2020-01-01T00:00:00

[schedule.every-minute]
every = "1m"
enabled = false

[job.Import]
schedules = ["every-minute"]
"""


def upload(client: Client, file: Path, inbox: Path) -> int:
    """The application's whole part: keep the file, and ask for it to be loaded."""
    # The key and the folder belong to this upload, not to the file's name, which can come again.
    upload_id = uuid.uuid4().hex
    (inbox / upload_id).mkdir()
    kept = shutil.copy(file, inbox / upload_id)
    with client.transaction():
        return client.submit("load_file", {"path": str(kept)}, key=upload_id)


def jobguard(*arguments: object) -> tuple[int, str]:
    done = subprocess.run(
        [sys.executable, "-P", "-m", "jobguard", *map(str, arguments)], stdout=subprocess.PIPE, text=True
    )
    return done.returncode, done.stdout.strip()


def every_minute(connection: sqlite3.Connection, agent: Path, policy: Path) -> None:
    """If the schedule is on, run the job's steps: the check, and then the drain."""
    if not connection.execute("SELECT enabled FROM sysschedules").fetchall()[0][0]:
        print("Agent: the schedule is off, so nothing starts.")
        return
    for step in ("check", "drain"):
        code, output = jobguard(step, "--job", "Import", "--embedded", agent, "--policies", policy)
        print(f"Agent: {step}: {output}")
        if code:
            return


def main(files: list[Path], folder: Path) -> int:
    agent, policy, scenario, inbox = (folder / name for name in ("agent.db", "policy.toml", "server.toml", "inbox"))
    inbox.mkdir()
    policy.write_text(POLICY, encoding="utf-8")
    scenario.write_text(SERVER + POLICY, encoding="utf-8")
    jobguard("simulate", scenario, "--keep", agent)

    with closing(sqlite3.connect(agent)) as connection:
        client = Client(connection)
        every_minute(connection, agent, policy)
        ids = [upload(client, file, inbox) for file in files]
        print(f"App: uploaded {len(files)} files.")
        every_minute(connection, agent, policy)
        every_minute(connection, agent, policy)
        requests = [client.request(each) for each in ids]
    for request in requests:
        print(f"App: request {request.id} is {request.status}: {request.output}")
    return 0 if all(request.status == "done" for request in requests) else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        code = main([Path(name) for name in sys.argv[1:]] or sorted(HERE.glob("*.csv")), Path(temporary))
    sys.exit(code)
