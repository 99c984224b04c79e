"""A view, reduced to what the search needs: averaged points, noise and free space."""
