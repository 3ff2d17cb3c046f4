"""The jobs of a scenario: making, renaming and deleting them, and finding each under any name that it has had."""

from jobguard.embedded import jobs
from jobguard.embedded.agent import Agent
from jobguard.embedded.scenario import JobTable, Scenario
from jobguard.embedded.scripting import script_of
from jobguard.model.errors import JobguardError
from jobguard.model.job import Job
from jobguard.model.text import fold
from jobguard.model.times import wall
from jobguard.runtime.guard import Guard
from jobguard.setup.attach import Options
from jobguard.store import admin
from jobguard.store import agent as agent_calls


class ScenarioJobs:
    def __init__(self, scenario: Scenario, guard: Guard, agent: Agent) -> None:
        self._scenario, self._guard, self._store, self._agent = scenario, guard, guard.store, agent
        self._tables: dict[str, JobTable] = {}
        self.ids = dict.fromkeys(scenario.jobs, "")
        """For each name, the id of the job that has it or that had it last."""
        self.schedule_ids: dict[str, int] = {}

    def create_the_first(self) -> list[str]:
        """Makes and attaches the jobs that are there from the start, and returns their ids."""
        jobs.prepare(self._guard, self._scenario.zone.key)
        self._store.run([admin.set_auto_attach(self._scenario.settings.auto_attach)])
        if in_sql := self._scenario.settings.header == "sql":
            self._store.run([admin.set_server_launcher(None)])  # So the sweep attaches new jobs likewise.
        first = {name: table for name, table in self._scenario.jobs.items() if table.created is None}
        ids = [self._create(name, table) for name, table in first.items()]
        self._guard.forget()  # What a name selects depends on which jobs there are.
        for on_error in {table.on_error for table in first.values()}:
            names = [name for name, table in first.items() if table.on_error == on_error]
            jobs.attach_jobs(self._guard, names, Options(on_error=on_error, sql_header=in_sql))
        return ids

    def table_of(self, job: Job) -> JobTable:
        return self._tables[job.job_id]

    def find(self, name: str) -> Job | None:
        return self._agent.jobs.get(self.ids[self._known(name)])

    def deploy(self, name: str) -> None:
        self._in_service(self._create(name, self._scenario.jobs[name]))

    def recreate(self, name: str, *, scripted: bool) -> None:
        """A job that has been deleted is made again as first defined."""
        name, job = self._known(name), self.find(name)
        old_id = self.ids[name]
        table = self._tables.get(old_id) or self._scenario.jobs[name]
        script = script_of(self._store, job.name) if job and scripted else None
        if job:
            self.delete(job)
        if job and script:
            self._store.run(script.operations(job.name))
            made = self._store.snapshot(job.name).job
            job_id, self._tables[made.job_id] = made.job_id, table
            self.schedule_ids |= {each.name: each.schedule_id for each in made.schedules}
        else:
            job_id = self._create(name, table)
        self.ids |= {each: job_id for each, known_id in self.ids.items() if old_id and known_id == old_id}
        self._in_service(job_id)

    def rename(self, job: Job, name: str) -> None:
        self._store.run([agent_calls.update_job(job.name, new_name=name)])
        self.ids[name] = job.job_id
        self._guard.forget()

    def delete(self, job: Job) -> None:
        self._store.delete_job(job.job_id)
        self._guard.forget()

    def _known(self, name: str) -> str:
        known = name if name in self.ids else next((each for each in self.ids if fold(each) == fold(name)), None)
        if known is None:
            raise JobguardError(f"{self._scenario.name}: no job has been renamed to '{name}' by then.")
        return known

    def _in_service(self, job_id: str) -> None:
        self._guard.forget()
        self._agent.take_charge([job_id])

    def _create(self, name: str, table: JobTable) -> str:
        job = jobs.add_job(self._store, name, table.category, table.operator, enabled=int(table.enabled))
        self.ids[name], self._tables[job.job_id] = job.job_id, table
        jobs.add_work(self._guard, job)
        for schedule in dict.fromkeys(table.schedules):
            self._add_schedule(name, schedule)
        return job.job_id

    def _add_schedule(self, job: str, name: str) -> None:
        scenario, schedule_id = self._scenario, self.schedule_ids.get(name, 0)
        if self._store.query("SELECT 1 AS found FROM sysschedules WHERE schedule_id = ?", schedule_id):
            self._store.run([agent_calls.attach_schedule(job, schedule_id)])
            return
        columns = scenario.schedules[name].columns(wall(scenario.start, scenario.zone).date())
        try:
            self.schedule_ids[name] = jobs.add_schedule(self._store, job, name, columns)
        except JobguardError as error:
            raise JobguardError(f"{scenario.name}: schedule '{name}': {error}") from None
