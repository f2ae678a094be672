"""Kubeflow pipelines, and `python -m pipelines`, which compiles, runs and schedules them."""
