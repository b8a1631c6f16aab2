"""The process and its machine: starting TensorFlow, devices, threads, extras and plugins."""
