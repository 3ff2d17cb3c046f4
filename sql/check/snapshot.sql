-- The one read of a check: everything about one job. With no job named it reads every attached job, or
-- with @every_job all of them. A range of ids lets one cached plan serve both with seeks.
-- After one job come the others that its policies ask about, each from a call with @is_other.
CREATE PROCEDURE jobguard.snapshot
    @job_id uniqueidentifier = NULL,
    @job_name nvarchar(128) = NULL,
    @every_job bit = 0,
    @whole_history bit = 0,
    @is_other bit = 0
AS
BEGIN
    SET NOCOUNT ON;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    IF @job_id IS NOT NULL OR @job_name IS NOT NULL
    BEGIN
        EXEC jobguard.find_job @job_id OUTPUT, @job_name OUTPUT, 1;
        SET @every_job = 1;
    END;
    DECLARE @low uniqueidentifier = ISNULL(@job_id, '00000000-0000-0000-0000-000000000000'),
        @high uniqueidentifier = ISNULL(@job_id, 'FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF'),
        @now datetime2(3) = (SELECT utc FROM jobguard.clock),
        @wake_for datetime2(3) = (SELECT wake_for FROM jobguard.sweep_health),
        @most_outcomes int = CASE WHEN @whole_history = 1 THEN 1000000 ELSE 1000 END;

    IF @is_other = 0 EXEC jobguard.read_server @job_id;

    -- The version is read before the rest, so a commit made meanwhile shows as a conflict.
    SELECT j.job_id, j.name, j.enabled, c.name AS category, j.owner_sid, j.start_step_id, j.delete_level,
        j.notify_level_email, j.notify_email_operator_id, j.notify_level_page, j.notify_page_operator_id,
        o.name AS operator, j.date_created, j.date_modified, j.version_number,
        CHARINDEX(N' -- jobguard has muted: [', j.description) AS alert_note,
        (SELECT MAX(a.start_execution_date) FROM jobguard.running_jobs AS a WHERE a.job_id = j.job_id) AS running_since,
        (SELECT COUNT(*) FROM dbo.sysmaintplan_subplans AS m WHERE m.job_id = j.job_id) AS maintenance_plans,
        CASE WHEN j.originating_server_id <> 0 OR c.category_type = 2 THEN 1 ELSE 0 END AS multi_server,
        l.last_run_date, l.last_run_time, l.last_run_outcome, l.last_run_duration,
        g.version, g.header, g.start_step, g.on_error, g.error_action, g.schedule_id, g.policy_path, g.policies,
        g.state, g.history_seen, g.paused_until, g.pause_reason, g.resumed_at, g.run_once, g.incident_since,
        g.effect_error, g.launcher, g.proxy, g.arrived, g.paused_at, g.named_until, g.named_reason,
        g.newer_pause_until, g.run_once_until, g.pause_ended_at, g.sql_header, g.timetable_id
    FROM dbo.sysjobs AS j
    JOIN jobguard.visible_jobs AS v ON v.job_id = j.job_id
    LEFT JOIN jobguard.jobs AS g ON g.job_id = j.job_id
    LEFT JOIN dbo.syscategories AS c ON c.category_id = j.category_id
    LEFT JOIN dbo.sysoperators AS o ON o.id = j.notify_email_operator_id
    LEFT JOIN dbo.sysjobservers AS l ON l.job_id = j.job_id AND l.server_id = 0
    WHERE j.job_id BETWEEN @low AND @high AND (@every_job = 1 OR g.job_id IS NOT NULL);

    EXEC jobguard.read_owners @low, @high;

    SELECT s.job_id, s.step_id, s.step_name, s.subsystem, s.on_success_action, s.on_success_step_id,
        s.on_fail_action, s.on_fail_step_id, x.name AS proxy,
        CASE WHEN s.step_name IN (N'jobguard check', N'jobguard verdict', N'jobguard drain') OR v.name = N'jobguard sweep'
            THEN s.command END AS command,
        CASE WHEN s.step_name IN (N'jobguard check', N'jobguard verdict') THEN s.database_name END AS database_name,
        s.cmdexec_success_code
    FROM dbo.sysjobsteps AS s
    JOIN jobguard.visible_jobs AS v ON v.job_id = s.job_id
    LEFT JOIN dbo.sysproxies AS x ON x.proxy_id = s.proxy_id
    WHERE s.job_id BETWEEN @low AND @high
    ORDER BY s.step_id;

    SELECT l.job_id, s.schedule_id, s.name, s.enabled, s.freq_type, s.freq_interval, s.freq_subday_type,
        s.freq_subday_interval, s.freq_relative_interval, s.freq_recurrence_factor, s.active_start_date,
        s.active_end_date, s.active_start_time, s.active_end_time, s.owner_sid,
        (SELECT COUNT(*) FROM dbo.sysjobschedules AS n WHERE n.schedule_id = s.schedule_id) AS jobs
    FROM dbo.sysjobschedules AS l
    JOIN jobguard.visible_jobs AS v ON v.job_id = l.job_id
    JOIN dbo.sysschedules AS s ON s.schedule_id = l.schedule_id
    WHERE l.job_id BETWEEN @low AND @high
    ORDER BY s.schedule_id;

    SELECT o.job_id, o.setting, o.target, o.original_a, o.original_b, o.applied_a, o.applied_b, o.operator, o.policy
    FROM jobguard.overridden AS o
    JOIN jobguard.visible_jobs AS v ON v.job_id = o.job_id
    WHERE o.job_id BETWEEN @low AND @high;

    -- The id of the last outcome that was read counts only while it is still that outcome's. Ids can be reset.
    SELECT v.job_id, h.instance_id, h.run_date, h.run_time, h.run_status, h.run_duration, h.alerted,
        (
            SELECT TOP (1) CASE WHEN p.step_id > 0 THEN p.step_name END
            FROM dbo.sysjobhistory AS p
            WHERE p.job_id = v.job_id AND p.instance_id < h.instance_id
            ORDER BY p.instance_id DESC
        ) AS last_step
    FROM jobguard.visible_jobs AS v
    LEFT JOIN jobguard.jobs AS g ON g.job_id = v.job_id
    OUTER APPLY (
        SELECT TOP (1) instance_id
        FROM dbo.sysjobhistory
        WHERE @whole_history = 0 AND job_id = v.job_id AND instance_id = g.history_seen AND step_id = 0
            AND CAST(run_date AS nvarchar(12)) = JSON_VALUE(g.state, '$.read_last[0]')
            AND CAST(run_time AS nvarchar(12)) = JSON_VALUE(g.state, '$.read_last[1]')
    ) AS seen
    CROSS APPLY (
        SELECT TOP (@most_outcomes) instance_id, run_date, run_time, run_status, run_duration,
            CASE WHEN operator_id_emailed <> 0 OR operator_id_paged <> 0 THEN 1 ELSE 0 END AS alerted
        FROM dbo.sysjobhistory
        WHERE job_id = v.job_id AND step_id = 0 AND run_status IN (0, 1, 3) AND instance_id > ISNULL(seen.instance_id, 0)
        ORDER BY instance_id DESC
    ) AS h
    WHERE v.job_id BETWEEN @low AND @high AND (g.job_id IS NOT NULL OR @job_id IS NOT NULL OR @whole_history = 1)
    ORDER BY h.instance_id;

    SELECT r.job_id, r.id, r.started_at, r.run_date, r.run_time, r.verdict, r.worked, r.stop, r.objections,
        r.agent_status, r.agent_duration
    FROM jobguard.runs AS r
    JOIN jobguard.visible_jobs AS v ON v.job_id = r.job_id
    WHERE r.job_id BETWEEN @low AND @high AND r.result IS NULL
    ORDER BY r.id;

    SELECT q.job_id, q.method, q.run_id, CASE WHEN q.run_id IS NOT NULL THEN q.retry_seconds END AS retry_seconds,
        COUNT(*) AS requests,
        COUNT(CASE WHEN q.due_at <= @now THEN 1 END) AS due,
        COUNT(CASE WHEN q.status = 'pending' AND q.not_before > @wake_for THEN 1 END) AS far_off,
        MIN(q.due_from) AS due_from
    FROM jobguard.open_requests AS q
    JOIN jobguard.visible_jobs AS v ON v.job_id = q.job_id
    WHERE q.job_id BETWEEN @low AND @high
    GROUP BY q.job_id, q.method, q.run_id, CASE WHEN q.run_id IS NOT NULL THEN q.retry_seconds END;

    IF @job_id IS NULL OR @is_other = 1 RETURN;
    DECLARE @policies nvarchar(max) = (SELECT policies FROM jobguard.jobs WHERE job_id = @job_id),
        @other nvarchar(128) = N'';
    WHILE @policies LIKE N'%"others"%'
    BEGIN
        SET @other = (
            SELECT MIN(v.name)
            FROM OPENJSON(@policies) WITH (others nvarchar(max) AS JSON) AS p
            CROSS APPLY OPENJSON(p.others) AS o
            JOIN jobguard.visible_jobs AS v ON v.name = CAST(o.value AS nvarchar(128))
            WHERE v.name > @other AND v.job_id <> @job_id
        );
        IF @other IS NULL RETURN;
        EXEC jobguard.snapshot @job_name = @other, @is_other = 1;
    END;
END;
