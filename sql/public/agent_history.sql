-- sysjobhistory for tools that count failed steps. It leaves out the failed check by which a start is skipped.
-- A guard error still shows, as a failure of the step 'jobguard verdict'.
CREATE VIEW jobguard.agent_history
AS
SELECT h.instance_id, h.job_id, h.step_id,
    CASE j.may_read WHEN 1 THEN h.step_name END AS step_name,
    h.sql_message_id, h.sql_severity,
    CASE j.may_read WHEN 1 THEN h.message END AS message,
    h.run_status, h.run_date, h.run_time, h.run_duration, h.operator_id_emailed, h.operator_id_netsent,
    h.operator_id_paged, h.retries_attempted, h.server, j.name AS job
FROM msdb.dbo.sysjobhistory AS h
JOIN jobguard.visible_jobs AS j ON j.job_id = h.job_id
WHERE NOT (h.step_name = N'jobguard check' AND h.run_status = 0);
