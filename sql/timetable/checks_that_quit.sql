-- The jobs that would end in success after their check, with no work done. Deleting a job's first own step does that.
CREATE VIEW jobguard.checks_that_quit
AS
SELECT job_id FROM msdb.dbo.sysjobsteps WHERE step_name = N'jobguard check' AND on_success_action = 1;
