"""The `rangefinder` node."""
