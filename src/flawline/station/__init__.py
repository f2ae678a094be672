"""The line's loop: frames from a source, verdicts to outputs, models from a release."""
