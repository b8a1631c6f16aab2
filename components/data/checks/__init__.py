"""Checks of examples. Each gives the examples that pass, and findings about the rest."""
