-- The schema belongs to dbo, so that its procedures reach Agent's tables by ownership chaining.
IF SCHEMA_ID(N'jobguard') IS NULL EXEC (N'CREATE SCHEMA jobguard AUTHORIZATION dbo;');
IF DATABASE_PRINCIPAL_ID(N'jobguard_runner') IS NULL CREATE ROLE jobguard_runner;
IF DATABASE_PRINCIPAL_ID(N'jobguard_submitter') IS NULL CREATE ROLE jobguard_submitter;
IF DATABASE_PRINCIPAL_ID(N'jobguard_reader') IS NULL CREATE ROLE jobguard_reader;
