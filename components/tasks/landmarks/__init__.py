"""Landmarks: the named points of at most one object an image."""
