"""The backend that gives the procedures in `sql/`, and Agent's own, a twin on SQLite."""
