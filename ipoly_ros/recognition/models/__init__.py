"""Enrolment, the surfels and symmetry of each model, and the library."""
