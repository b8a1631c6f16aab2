"""What is done: stages, and the tasks, data, models and maths beneath them."""
