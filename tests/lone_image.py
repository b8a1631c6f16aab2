"""Which of oneDNN's kernels an export runs for one image, on the AVX2 processors where that can be slow."""

import os
import subprocess
import sys

ANSWER = """
import sys, convpipe, numpy as np
model = convpipe.load(sys.argv[1])
shape = model.modality.shape
model.graph.answer(np.zeros((1, *shape), "float32"), np.array([shape[:2]], "int32"))
"""


def convolution_kernels(export):
    """Their families, such as "jit"; "ref" takes seconds. There are none where TensorFlow lacks oneDNN."""
    watched = os.environ | {"ONEDNN_VERBOSE": "1", "ONEDNN_MAX_CPU_ISA": "AVX2"}
    log = subprocess.check_output([sys.executable, "-c", ANSWER, str(export)], env=watched, text=True)
    calls = (line.partition(",exec,cpu,convolution,")[2] for line in log.splitlines())
    return {call.partition(":")[0] for call in calls if call}
