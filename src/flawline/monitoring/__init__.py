"""Drift in the stations' verdict logs, and the frames most worth labelling."""
