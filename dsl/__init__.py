"""What users touch: symbolic arrays, tracing, configuration and display."""
