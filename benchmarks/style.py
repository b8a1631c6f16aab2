"""`stylize`'s descent, against a trained network.

python benchmarks/style.py CONTENT STYLE [EXPORT]
"""

import sys
import time
import timeit
from pathlib import Path

import convpipe
from convpipe.components.ops.images import open_image
from convpipe.components.runtime.startup import start_tensorflow

start_tensorflow()
from convpipe.components.tasks.style.commands.optimizer import ImageOptimizer  # noqa: E402
from convpipe.components.tasks.style.perceptual_loss import PerceptualLoss  # noqa: E402
from convpipe.components.tasks.style.settings import STEPS, StyleOptions  # noqa: E402

content, style, *export = map(Path, sys.argv[1:])
photo, styles, loss = open_image(content, 512), [(open_image(style, 2048), 1)], PerceptualLoss(StyleOptions())
list(ImageOptimizer(loss, photo, styles, None).descend(1))  # loads the weights

start, optimizer = time.monotonic(), ImageOptimizer(loss, photo, styles, None)
goal = min(optimizer.descend(STEPS))
ours = time.monotonic() - start
print(f"stylize: cost {goal:.3f} in {ours:.1f} s")

for path in export:
    model, data = convpipe.load(path), content.read_bytes()
    seconds = min(timeit.repeat(lambda model=model, data=data: model.predict(data), number=1, repeat=10))
    print(f"trained network: {seconds * 1000:.0f} ms, {ours / seconds:.0f} times faster")
