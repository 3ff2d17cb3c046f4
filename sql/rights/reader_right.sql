-- Whoever may select from this view may look at every job. IS_MEMBER could not tell that inside a view, because
-- it answers for the caller's current database.
CREATE VIEW jobguard.reader_right
AS
SELECT 1 AS granted;
