"""On-demand jobs: the drain controller and the ways it launches work."""
