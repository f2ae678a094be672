"""Readers, audit, split, and the sample generator."""
