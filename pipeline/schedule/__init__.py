"""Retraining unattended."""
