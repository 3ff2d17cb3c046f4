"""Plain values: jobs, runs, schedules, effects, and the parsers for times as people write them."""
