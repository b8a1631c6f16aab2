"""Localisation: at most one object an image, with its box and its class."""
