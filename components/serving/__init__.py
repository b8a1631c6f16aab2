"""Loading an export, and answering with it."""
