"""The one training loop, and what feeds and saves it."""
