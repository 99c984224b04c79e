"""A library on disk."""
