"""One Kubeflow component for each step. Each calls flawline, and holds no logic of its own.

KFP copies a function's source into the compiled pipeline, so its imports are in its body.
"""
