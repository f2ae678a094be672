"""Where verdicts go: one module for each kind."""
