"""Metrics in NumPy, kept for each example so that intervals and slices can be drawn from them."""
