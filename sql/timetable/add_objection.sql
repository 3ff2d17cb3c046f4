-- Appends a JSON object to a JSON array.
CREATE PROCEDURE jobguard.add_objection
    @objection nvarchar(max),
    @objections nvarchar(max) OUTPUT
AS
BEGIN
    SET NOCOUNT ON;
    SET @objections = CONCAT(
        LEFT(@objections, LEN(@objections) - 1), CASE WHEN @objections <> N'[]' THEN N', ' END, @objection, N']'
    );
END;
