"""The next contact of a touch probe or single beam."""
