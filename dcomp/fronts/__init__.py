"""What users see: plots, the report, commands and jobs."""
