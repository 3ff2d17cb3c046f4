-- A place is held for as long as the run that took it lasts, so one that died with Agent frees it.
-- A run that Agent does not show yet holds its place for a minute.
CREATE VIEW jobguard.held_places
AS
SELECT p.job_id, p.name, p.running_since
FROM jobguard.places AS p
CROSS JOIN jobguard.clock AS c
WHERE (p.running_since IS NULL AND p.taken_at > DATEADD(minute, -1, c.utc) AND p.taken_at < DATEADD(minute, 1, c.utc))
    OR EXISTS (
        SELECT 1 FROM jobguard.running_jobs AS r WHERE r.job_id = p.job_id AND r.start_execution_date = p.running_since
    );
