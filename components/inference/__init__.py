"""Loading an export, and predicting with it."""
