"""Classical filters in TensorFlow, on [batch, height, width, channels] floats."""
