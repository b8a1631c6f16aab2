"""What a task is made of: one base class a part. docs/extending.md describes them."""
