"""Style transfer: by optimising one picture, and by a network that is trained for one style."""
