"""Pose hypotheses from a view, before any registration."""
