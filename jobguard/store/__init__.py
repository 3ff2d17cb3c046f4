"""Reads and writes jobguard's state and Agent's jobs, on msdb or on SQLite."""
