"""What a model must show before it replaces the one in service."""
