"""Readers, records and splits."""
