-- One row. Every time in this schema is UTC.
IF OBJECT_ID(N'jobguard.settings') IS NULL
BEGIN
    CREATE TABLE jobguard.settings (
        id int NOT NULL CONSTRAINT pk_settings PRIMARY KEY CONSTRAINT ck_settings_one_row CHECK (id = 1),
        schema_version int NOT NULL,
        timezone nvarchar(128) NULL,
        operator nvarchar(128) NULL,
        mail_profile nvarchar(128) NULL,
        retention_days int NOT NULL CONSTRAINT ck_settings_retention CHECK (retention_days BETWEEN 1 AND 36600),
        swept_at datetime2(3) NULL
    );
    INSERT jobguard.settings (id, schema_version, retention_days) VALUES (1, 1, 90);
END;
