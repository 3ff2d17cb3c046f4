-- The part of the SSIS catalog that the workload uses. An execution ends with the status that its parameter asks for.
-- As in the real catalog, only a running execution can be stopped. It then takes the status in catalog.stand_in.
CREATE SCHEMA catalog;
GO
CREATE TABLE catalog.folders (folder_id int, name nvarchar(128));
CREATE TABLE catalog.projects (project_id int, folder_id int, name nvarchar(128));
CREATE TABLE catalog.packages (project_id int, name nvarchar(260));
CREATE TABLE catalog.object_parameters (project_id int, object_type smallint, object_name nvarchar(260), parameter_name nvarchar(128), data_type nvarchar(128));
CREATE TABLE catalog.environment_references (reference_id bigint, project_id int, environment_folder_name nvarchar(128), environment_name nvarchar(128));
CREATE TABLE catalog.executions (execution_id bigint IDENTITY, status int, reference_id bigint, use32bitruntime bit, ends_as int, path nvarchar(4000));
CREATE TABLE catalog.execution_parameter_values (execution_id bigint, object_type smallint, parameter_name nvarchar(128), parameter_value sql_variant);
CREATE TABLE catalog.stand_in (stops_as int);
INSERT catalog.stand_in VALUES (3);
CREATE TABLE catalog.operation_messages (operation_message_id bigint IDENTITY, operation_id bigint, message_type smallint, message nvarchar(max));
INSERT catalog.folders VALUES (1, N'Sales');
INSERT catalog.projects VALUES (1, 1, N'Loads');
INSERT catalog.packages VALUES (1, N'Load.dtsx');
INSERT catalog.object_parameters VALUES (1, 20, N'Loads', N'Path', N'String'), (1, 30, N'Load.dtsx', N'Status', N'Int32');
INSERT catalog.environment_references VALUES (4, 1, NULL, N'Test'), (5, 1, NULL, N'Prod');
GO
CREATE PROCEDURE catalog.create_execution
    @folder_name nvarchar(128), @project_name nvarchar(128), @package_name nvarchar(260), @reference_id bigint = NULL,
    @use32bitruntime bit = 0, @execution_id bigint OUTPUT
AS
BEGIN
    INSERT SSISDB.catalog.executions (status, reference_id, use32bitruntime) VALUES (1, @reference_id, @use32bitruntime);
    SET @execution_id = SCOPE_IDENTITY();
END;
GO
CREATE PROCEDURE catalog.set_execution_parameter_value
    @execution_id bigint, @object_type smallint, @parameter_name nvarchar(128), @parameter_value sql_variant
AS
BEGIN
    DECLARE @type nvarchar(128) = CAST(SQL_VARIANT_PROPERTY(@parameter_value, 'BaseType') AS nvarchar(128));
    IF @parameter_name = N'Status' AND @object_type = 30 AND @type = N'int'
        UPDATE SSISDB.catalog.executions SET ends_as = CAST(@parameter_value AS int) WHERE execution_id = @execution_id;
    ELSE IF @parameter_name = N'Path' AND @object_type = 20 AND @type = N'nvarchar'
        UPDATE SSISDB.catalog.executions SET path = CAST(@parameter_value AS nvarchar(4000)) WHERE execution_id = @execution_id;
    ELSE IF @parameter_name = N'CALLER_INFO' AND @object_type = 50 AND @type = N'nvarchar'
        INSERT SSISDB.catalog.execution_parameter_values VALUES (@execution_id, @object_type, @parameter_name, @parameter_value);
    ELSE
        THROW 50001, N'The value does not have the type of the parameter.', 1;
END;
GO
CREATE PROCEDURE catalog.start_execution @execution_id bigint
AS
BEGIN
    UPDATE SSISDB.catalog.executions SET status = ends_as WHERE execution_id = @execution_id;
    INSERT SSISDB.catalog.operation_messages (operation_id, message_type, message) VALUES (@execution_id, 120, N'The source is missing.');
END;
GO
CREATE PROCEDURE catalog.stop_operation @operation_id bigint
AS
BEGIN
    IF NOT EXISTS (SELECT 1 FROM SSISDB.catalog.executions WHERE execution_id = @operation_id AND status = 2)
        THROW 50002, N'The operation is not running.', 1;
    UPDATE SSISDB.catalog.executions SET status = (SELECT stops_as FROM SSISDB.catalog.stand_in) WHERE execution_id = @operation_id;
END;
