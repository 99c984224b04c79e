"""Iterative closest point (ICP) registration of models with a view."""
