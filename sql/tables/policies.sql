-- Policies kept in tables. A row replaces a file's policy of the same name.
IF OBJECT_ID(N'jobguard.policies') IS NULL
BEGIN
    CREATE TABLE jobguard.policies (
        name nvarchar(128) NOT NULL CONSTRAINT pk_policies PRIMARY KEY,
        kind nvarchar(128) NOT NULL,
        settings nvarchar(max) NOT NULL,   -- a JSON object with the keys of a policy file
        changed_by nvarchar(128) NULL,
        changed_at datetime2(3) NULL
    );
    -- Each row adds one allow or deny entry to the window policy that it names.
    CREATE TABLE jobguard.windows (
        id int IDENTITY NOT NULL CONSTRAINT pk_windows PRIMARY KEY,
        policy nvarchar(128) NOT NULL,
        weekday nvarchar(100) NOT NULL,
        start_time nvarchar(30) NOT NULL,
        end_time nvarchar(30) NOT NULL,
        is_deny bit NOT NULL CONSTRAINT df_windows_is_deny DEFAULT 0,
        changed_by nvarchar(128) NULL,
        changed_at datetime2(3) NULL
    );
END;
