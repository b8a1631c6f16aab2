"""Logs for TensorBoard."""

from pathlib import Path

import tensorflow as tf

from components.training.checkpoint import Check


class Board:
    def __init__(self, folder: Path) -> None:
        self._writer = tf.summary.create_file_writer(str(folder))

    def add(self, check: Check) -> None:
        with self._writer.as_default(step=check.step):
            for group, values in (("loss", check.losses), ("validation", check.metrics)):
                for name, value in values.items():
                    tf.summary.scalar(f"{group}/{name}", value)
        self._writer.flush()
