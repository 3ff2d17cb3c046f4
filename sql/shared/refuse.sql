-- Raises a plain message, with {1} and {2} replaced.
CREATE PROCEDURE jobguard.refuse
    @message nvarchar(2000),
    @one nvarchar(2000) = NULL,
    @two nvarchar(2000) = NULL
AS
BEGIN
    SET @message = REPLACE(REPLACE(@message, N'{2}', ISNULL(@two, N'')), N'{1}', ISNULL(@one, N''));
    SET @message = REPLACE(@message, N'%', N'%%');
    THROW 50000, @message, 1;
END;
