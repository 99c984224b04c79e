"""Bags and BOP scenes."""
