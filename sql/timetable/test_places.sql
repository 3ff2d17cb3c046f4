-- Adds an objection for each group in @places that has no room. The lock keeps that so until the caller commits.
CREATE PROCEDURE jobguard.test_places
    @job_id uniqueidentifier,
    @places nvarchar(max),
    @objections nvarchar(max) OUTPUT
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @position int = -1, @name nvarchar(200), @room int, @objection nvarchar(max), @held int, @holder nvarchar(128);
    EXEC jobguard.lock_job '00000000-0000-0000-0000-000000000000', 'place';
    WHILE 1 = 1
    BEGIN
        SELECT TOP (1) @position = position, @name = name, @room = room, @objection = otherwise
        FROM OPENJSON(@places) WITH (position int, name nvarchar(200), room int, otherwise nvarchar(max) AS JSON)
        WHERE position > @position
        ORDER BY position;
        IF @@ROWCOUNT = 0 RETURN;
        SELECT @held = COUNT(*), @holder = MIN(v.name)
        FROM jobguard.held_places AS h
        LEFT JOIN jobguard.visible_jobs AS v ON v.job_id = h.job_id
        WHERE h.name = @name AND h.job_id <> @job_id;
        IF @held >= @room
        BEGIN
            SET @objection = REPLACE(@objection, N'{holder}', STRING_ESCAPE(ISNULL(@holder, N'another job'), 'json'));
            EXEC jobguard.add_objection @objection, @objections OUTPUT;
        END;
    END;
END;
