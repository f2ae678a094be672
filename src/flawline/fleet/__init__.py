"""Releases, and what stations send back, in a bucket or a folder."""
