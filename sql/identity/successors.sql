-- Jobs that have the name of an attached job that is gone, and have yet to take its state over.
-- None passes from a job that jobguard deleted, or to one that a person has taken jobguard out of.
CREATE VIEW jobguard.successors
AS
SELECT job_id, old_id, same_owner
FROM (
    SELECT j.job_id, g.job_id AS old_id, CASE WHEN j.owner_sid = g.last_owner_sid THEN 1 ELSE 0 END AS same_owner,
        ROW_NUMBER() OVER (
            PARTITION BY j.job_id ORDER BY CASE WHEN g.gone_since IS NULL THEN 0 ELSE 1 END, g.gone_since DESC
        ) AS place
    FROM jobguard.jobs AS g
    JOIN msdb.dbo.sysjobs AS j ON LOWER(j.name) = LOWER(g.last_name)
    WHERE NOT EXISTS (SELECT 1 FROM msdb.dbo.sysjobs AS old WHERE old.job_id = g.job_id)
        AND NOT EXISTS (SELECT 1 FROM jobguard.archives AS a WHERE a.job_id = g.job_id)
        AND NOT EXISTS (SELECT 1 FROM jobguard.jobs AS own WHERE own.job_id = j.job_id)
        AND NOT EXISTS (SELECT 1 FROM jobguard.unattached AS u WHERE u.job_id = j.job_id AND u.by_choice = 1)
) AS namesakes
WHERE place = 1;
