"""What users touch: symbolic arrays, `nf.jit`, configuration and display."""
