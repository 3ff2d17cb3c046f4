-- The part of a snapshot that is about no one job. @job_id is NULL where every job is read.
CREATE PROCEDURE jobguard.read_server
    @job_id uniqueidentifier
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @session int, @agent_started datetime, @agent_last_seen datetime,
        @low uniqueidentifier = ISNULL(@job_id, '00000000-0000-0000-0000-000000000000'),
        @high uniqueidentifier = ISNULL(@job_id, 'FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF');
    SELECT TOP (1) @session = session_id, @agent_started = agent_start_date FROM dbo.syssessions ORDER BY session_id DESC;
    -- Nothing records when Agent stopped, but it was up when it last started or ended a job.
    IF @job_id IS NULL
        SELECT @agent_last_seen = MAX(ISNULL(stop_execution_date, start_execution_date))
        FROM dbo.sysjobactivity
        WHERE session_id BETWEEN @session - 3 AND @session - 1 AND start_execution_date IS NOT NULL;

    -- schema_version is the oldest that these procedures still serve, so a check under way at an upgrade ends well.
    SELECT c.utc, c.offset_minutes, 1 AS schema_version, s.schema_version AS installed_version, s.timezone,
        s.operator, s.swept_at, s.policy_path, s.launcher, s.auto_attach, s.retention_days, s.sweep_gap,
        s.sweep_allowance, @agent_started AS agent_started, @agent_last_seen AS agent_last_seen,
        ISNULL(CAST(@@SERVERNAME AS nvarchar(128)), CAST(SERVERPROPERTY('ServerName') AS nvarchar(128))) AS name,
        SUSER_SNAME() AS login_name,
        IS_SRVROLEMEMBER(N'sysadmin') AS sysadmin,
        (SELECT has_cmdexec FROM jobguard.platform) AS has_cmdexec
    FROM jobguard.settings AS s
    CROSS JOIN jobguard.clock AS c;

    SELECT name, kind, settings, changed_by, changed_at FROM jobguard.policies;
    SELECT policy, weekday, start_time, end_time, is_deny FROM jobguard.windows ORDER BY id;
    IF EXISTS (SELECT 1 FROM jobguard.places)
        SELECT h.name AS place, h.job_id AS holder_id, v.name AS holder,
            CASE WHEN h.running_since IS NULL THEN 0 ELSE 1 END AS is_running
        FROM jobguard.held_places AS h
        LEFT JOIN jobguard.visible_jobs AS v ON v.job_id = h.job_id;
    IF EXISTS (SELECT 1 FROM jobguard.timetables)
        SELECT t.id, t.fingerprint, t.starts_at, t.renews_at, t.ends_at,
            CASE WHEN t.stretches = (SELECT COUNT(*) FROM jobguard.stretches AS s WHERE s.timetable_id = t.id) THEN 1 ELSE 0 END
                AS is_whole
        FROM jobguard.timetables AS t
        WHERE t.id IN (SELECT timetable_id FROM jobguard.jobs WHERE job_id BETWEEN @low AND @high);
END;
