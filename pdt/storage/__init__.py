"""Locations, saved objects, reused work and publishing."""
