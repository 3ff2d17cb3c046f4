"""The use cases: check, sweep, attach, explain and the rest."""
