"""The `recognizer` node."""
