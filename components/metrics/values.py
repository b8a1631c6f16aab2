"""Metrics as they are stored."""

import math
from typing import Annotated

from pydantic import BeforeValidator

Value = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]  # JSON has no NaN
Metrics = dict[str, Value]
ClassMetrics = dict[str, dict[str, Value]]  # by metric, then by class
Intervals = dict[str, tuple[float, float]]  # the 95% interval of each metric
