"""Finding the library's objects in a whole frame."""
