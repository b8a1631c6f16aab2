"""The labelling loop: labels from a model, and their review by a person."""
