"""Studies: a file expands to a plan of tasks, an executor runs them, and a report judges the claims."""
