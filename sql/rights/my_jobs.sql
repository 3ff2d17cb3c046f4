-- The jobs that the caller may act for.
CREATE VIEW jobguard.my_jobs
AS
SELECT job_id, name, owner_sid, enabled FROM jobguard.job_rights WHERE may_act = 1;
