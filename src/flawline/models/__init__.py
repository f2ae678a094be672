"""Blocks, losses and architectures."""
