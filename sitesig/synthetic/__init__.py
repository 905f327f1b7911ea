"""Generated cohorts with a planted truth."""
