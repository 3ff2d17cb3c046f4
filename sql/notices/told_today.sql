-- The kinds of notice that each job has had within a day. A lasting fault is told again once it is not among them.
CREATE VIEW jobguard.told_today
AS
SELECT n.job_id, n.kind
FROM jobguard.notices AS n
CROSS JOIN jobguard.clock AS c
WHERE n.written_at > DATEADD(day, -1, c.utc) AND n.written_at < DATEADD(day, 1, c.utc);
