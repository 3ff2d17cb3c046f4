"""A server with a policy folder, on which a test deploys jobs and types commands as a DBA would."""

import re
import shlex

from jobguard.embedded.scripting import script_of
from jobguard.model.header import CHECK
from tests.support.site import EngineSite, policy

BLACKOUT = policy("window", "hours", "ETL*", deny="09:00-17:00")


class World:
    """It is 09:00 on a Monday, inside the blackout."""

    def __init__(self, site, run):
        self.site, self.run, self.box, self.store = site, run, site.sandbox(), site.store
        self.box.guard.inline = []
        self._seen = 0

    def guard(self, policies, *names, **settings):
        """Attach new jobs from the folder. Returns their plain scripts."""
        self.site.write(policies)
        scripts = []
        for name in names:
            self.box.add_job(name, attach=False, **settings)
            scripts.append(self.script(name))
        attached = self.run("attach", *names, "--yes", "--python-header", "--policies", self.site.policies)
        assert attached.code == 0, attached.err
        return scripts

    def script(self, name):
        return script_of(self.store, name)

    def deploy(self, script, name, owner=None):
        if self.site.sql("SELECT name FROM sysjobs WHERE name = ?", name):
            self.site.call("sp_delete_job", job_name=name)
        self.store.run(script.operations(name, owner))
        self.box.agent.take_charge([self.box.job(name).job_id])

    def start(self, name, work="succeeded", **options):
        self.box.guard.forget()
        return self.box.start(name, work, **options)

    def start_past_header(self, name, work="succeeded"):
        return self.start(name, work, at_step=self.box.job(name).step(CHECK).on_success.step_id)

    def sweep(self, after="3m"):
        """The kinds of the notices that have been written since the last call."""
        self.box.advance(after)
        self.swept = self.run("sweep", "--json").json[0]
        return self.news()

    def news(self):
        seen, self._seen = self._seen, len(self.box.notices())
        return self.box.notices()[seen:]

    def text(self, kind):
        body = self.site.sql("SELECT body FROM jobguard.notices WHERE kind = ? ORDER BY id", kind)[-1]["body"]
        return body.replace('\\"', '"')  # Babelfish's OPENJSON leaves a string's escapes in it.

    def follow(self, message):
        """Run the first command that a message prints."""
        done = self.run(*shlex.split(re.search(r"`jobguard ([^`]+)`", message)[1]))
        assert done.code == 0, done.err

    def problems(self):
        findings = self.run("doctor", "--json").json
        return [
            each for each in findings if each["level"] != "ok" and each["topic"] in ("steps", "coverage", "schedules")
        ]

    def agent_crashes(self):
        table = "dbo.jobguard_test_service" if isinstance(self.site, EngineSite) else "server"
        self.site.sql(f"UPDATE {table} SET agent_is_down = 1")
