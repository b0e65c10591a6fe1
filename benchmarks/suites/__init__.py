"""One suite a job."""
