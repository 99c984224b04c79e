"""The Gaussian posterior over an object's polynomial surface."""
