"""An example of a client of the recognizer."""
