"""Logs for TensorBoard."""

from pathlib import Path

import tensorflow as tf

from convpipe.components.training.history import ValidationResult


class TensorBoardLog:
    def __init__(self, folder: Path) -> None:
        self._writer = tf.summary.create_file_writer(str(folder))

    def add(self, result: ValidationResult) -> None:
        with self._writer.as_default(step=result.step):
            for group, values in (("loss", result.losses), ("validation", result.metrics)):
                for name, value in values.items():
                    tf.summary.scalar(f"{group}/{name}", value)
        self._writer.flush()
