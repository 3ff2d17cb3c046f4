-- Gives each step the routes in @routes, a JSON array, and reads them back. Adding or deleting a step may or
-- may not renumber the jumps of the others, so nothing is left to that.
CREATE PROCEDURE jobguard.write_routes
    @job_id uniqueidentifier,
    @routes nvarchar(max)
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @step int, @written int = 0, @success_action int, @success_step int, @fail_action int, @fail_step int,
        @extra nvarchar(max), @name nvarchar(128);
    WHILE 1 = 1
    BEGIN
        SELECT TOP (1) @step = r.step_id, @success_action = r.success_action, @success_step = r.success_step,
            @fail_action = r.fail_action, @fail_step = r.fail_step, @extra = s.additional_parameters, @name = s.step_name
        FROM OPENJSON(@routes) WITH (step_id int, success_action int, success_step int, fail_action int, fail_step int) AS r
        JOIN dbo.sysjobsteps AS s ON s.job_id = @job_id AND s.step_id = r.step_id
        WHERE s.on_success_action <> r.success_action OR s.on_success_step_id <> r.success_step
            OR s.on_fail_action <> r.fail_action OR s.on_fail_step_id <> r.fail_step
        ORDER BY r.step_id;
        IF @@ROWCOUNT = 0 RETURN;
        IF @step <= @written
            EXEC jobguard.refuse N'Agent did not save the on-success and on-failure actions of the step ''{1}'', so nothing was changed.', @name;
        -- Both at once, because Agent verifies the whole step, and the other route may now jump to itself.
        EXEC jobguard.as_owner @job_id, 'routes', @step, @success_action, @success_step, @extra, @fail_action, @fail_step;
        SET @written = @step;
    END;
END;
