"""The next view of a camera."""
