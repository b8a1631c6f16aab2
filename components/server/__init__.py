"""The HTTP server, with the `serve` extra."""
