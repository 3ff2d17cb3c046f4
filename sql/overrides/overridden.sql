-- Overrides, with the original operator under its present name.
CREATE VIEW jobguard.overridden
AS
SELECT v.job_id, v.setting, v.target, v.original_a, v.original_b, v.applied_a, v.applied_b, v.policy,
    ISNULL(o.name, v.operator) AS operator
FROM jobguard.overrides AS v
LEFT JOIN msdb.dbo.sysoperators AS o ON o.id = v.original_b AND v.setting IN ('email', 'page');
