"""Tables, charts and pictures as plain data, which the report lays out."""
