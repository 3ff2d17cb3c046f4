"""The T-SQL that `jobguard install` runs."""
