"""What runs on a line: bundle, engine and Inspector. Imports no training library."""
