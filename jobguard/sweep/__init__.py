"""The sweep, which sees every job on the server: running, idle, new or gone."""
