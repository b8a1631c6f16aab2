"""Faces, or any identities: an embedding in which photos of one lie close together."""
