"""The versions in a serving folder: the gate, publishing and rollback."""
