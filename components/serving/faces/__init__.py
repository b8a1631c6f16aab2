"""Using a face model: comparing photos, and a gallery of enrolled people."""
