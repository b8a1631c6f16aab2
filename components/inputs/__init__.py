"""The table of kinds of input. Importing it does not import TensorFlow."""

from components.inputs.arrays import Signals, Volumes
from components.inputs.kind import Kind
from components.inputs.photos import Images

KINDS: dict[str, type[Kind]] = {kind.name: kind for kind in (Images, Signals, Volumes)}
