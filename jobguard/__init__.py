"""A policy engine for SQL Server Agent jobs.

The public modules are `jobguard.api` (plugins), `jobguard.client` (applications) and `jobguard.testing`.
"""
