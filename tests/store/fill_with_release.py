"""Run by the released version, to fill a server with every kind of row.

usage: fill_with_release.py FOLDER [engine]
"""

import sys
from datetime import timedelta
from pathlib import Path

from jobguard.config.selector import Selector
from jobguard.guard import attach
from jobguard.guard.commands import Launcher
from jobguard.store.backend import SCHEMA_VERSION, Access
from jobguard.store.queue import Result, Terms
from tests.support.site import EmbeddedSite, EngineSite, on_demand, policy

assert SCHEMA_VERSION == 1
folder = Path(sys.argv[1])
if sys.argv[2:]:
    from tests.support.engine import Engine

    engine = Engine()
    engine.install()
    site = EngineSite(engine, folder)
else:
    site = EmbeddedSite(folder)

site.write(
    policy("mute_alerts", jobs="ETL", failures=1)
    + policy("window", "freeze", "ETL", deny=["Fri 2027-03-05 20:00-24:00", "22:00-23:59"])
    + policy("auto_delete", jobs="Trace", after="1h")
    + policy("auto_disable", jobs="Export - Daily", failures=9)
    + policy("auto_disable", "others", ["Loose", "Taken off"], failures=9)
    + on_demand()
)
box = site.sandbox(now="2026-03-02 09:00")
box.guard.path = str(site.policies)
names = ["ETL", "Trace", "Import", "Export - Daily", "Export – Daily", "Taken off"]
for name in names:
    box.add_job(name, history=["succeeded", "failed"], attach=False)
old = Launcher("C:\\old\\python.exe", "listener")
site.call("jobguard.configure", sweep_command=old.sweep())
for plan in attach.plan(box.guard, Selector.of(names), attach.Options(old)):
    site.call(plan.call.procedure, **plan.call.arguments)
box.add_job("Loose", attach=False)
site.store.control("detach", "Taken off")
site.store.control("run_once", "Export - Daily")
site.call("jobguard.put_policy", name="nights", kind="window", settings='{"jobs": "Import"}')
site.sql(
    "INSERT INTO jobguard.windows (policy, weekday, start_time, end_time) VALUES ('nights', 'daily', '0:00', '24:00')"
)
site.backend.grant([Access("submitter", "app", "load")])
box.start("ETL", "failed")
box.sweep("2026-03-02 11:00")
site.store.control("pause", "ETL", "patching", box.now + timedelta(days=9000))
job_id = box.job("Import").job_id
for number in range(4):
    site.queue.submit("load", {"number": number}, key=str(number))
for succeeded in (True, False):
    site.queue.next(job_id, None, Result(site.queue.next(job_id, Terms("load"))[1], succeeded))
site.queue.next(job_id, Terms("load"))
site.real_clock()
