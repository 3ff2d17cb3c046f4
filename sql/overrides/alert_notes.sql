-- A script of a muted job has no operator in it, so the job itself carries a note of its alerts: at the end of its
-- verdict step or, with no such step, of its description. Here are those two places, with the note that each has.
CREATE VIEW jobguard.alert_notes
AS
SELECT job_id, step_id, text,
    CASE WHEN ends > 0 THEN SUBSTRING(text, starts + 24, ends - starts - 23) END AS note,
    CASE WHEN ends > 0 THEN STUFF(text, starts, ends - starts + 1, N'') ELSE text END AS without_note
FROM (
    SELECT job_id, step_id, text, starts, CASE WHEN starts > 0 THEN CHARINDEX(N']', text, starts) END AS ends
    FROM (
        SELECT job_id, step_id, text, CHARINDEX(N' -- jobguard has muted: [', text) AS starts
        FROM (
            SELECT job_id, step_id, command AS text FROM msdb.dbo.sysjobsteps
            WHERE step_name = N'jobguard verdict' AND command LIKE N'%EXEC jobguard.verdict %'
            UNION ALL
            SELECT job_id, 0, ISNULL(description, N'') FROM msdb.dbo.sysjobs
        ) AS places
    ) AS searched
) AS found;
