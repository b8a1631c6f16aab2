"""Detection: any number of boxes an image, each with a class."""
