"""How each kind of depth camera turns light into depth, and so into its own errors."""
