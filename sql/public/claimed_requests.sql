-- For a job whose own steps do the work: the requests that its present run holds.
-- Agent names the job in a T-SQL step's program name, so such a step sees those of its own job alone.
CREATE VIEW jobguard.claimed_requests
AS
SELECT r.id, j.name AS job,
    CASE j.may_act WHEN 1 THEN r.method END AS method,
    CASE j.may_act WHEN 1 THEN r.parameters END AS parameters,
    r.attempts, r.job_id, r.priority
FROM jobguard.running_jobs AS a
JOIN jobguard.job_rights AS j ON j.job_id = a.job_id
JOIN jobguard.requests AS r WITH (READUNCOMMITTED)
    ON r.job_id = a.job_id AND r.finished_at IS NULL AND r.status = 'running'
JOIN jobguard.runs AS run ON run.id = r.run_id AND run.running_since = a.start_execution_date
CROSS APPLY (SELECT REPLACE(CAST(a.job_id AS varchar(36)), '-', '') AS digits) AS id
WHERE j.may_act = 1 AND (
    APP_NAME() NOT LIKE N'SQLAgent - TSQL JobStep (Job 0x%'
    -- There the bytes of the id's first three groups are reversed.
    OR UPPER(SUBSTRING(APP_NAME(), 32, 32)) = UPPER(CONCAT(
        SUBSTRING(id.digits, 7, 2), SUBSTRING(id.digits, 5, 2), SUBSTRING(id.digits, 3, 2), SUBSTRING(id.digits, 1, 2),
        SUBSTRING(id.digits, 11, 2), SUBSTRING(id.digits, 9, 2), SUBSTRING(id.digits, 15, 2), SUBSTRING(id.digits, 13, 2),
        SUBSTRING(id.digits, 17, 16)
    ))
);
