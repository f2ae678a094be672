"""Metrics, thresholds and the gate's statistics."""
