"""Results drawn over the data that they came from."""
