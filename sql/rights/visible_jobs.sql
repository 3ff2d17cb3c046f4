-- The jobs that the caller may look at.
CREATE VIEW jobguard.visible_jobs
AS
SELECT job_id, name, owner_sid, enabled, may_read FROM jobguard.job_rights WHERE may_read = 1;
