"""The `arm` node."""
