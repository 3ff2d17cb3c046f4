"""The backend that calls the procedures in `sql/` through pyodbc."""
