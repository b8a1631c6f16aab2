"""`stylize`'s descent against plain Adam at full size, and against a trained network.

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
from convpipe.components.tasks.style.commands.optimizer import ImageOptimizer, Level, levels  # noqa: E402
from convpipe.components.tasks.style.perceptual_loss import PerceptualLoss  # noqa: E402
from convpipe.components.tasks.style.settings import STEPS, StyleOptions  # noqa: E402

RATES, PATIENCE = (2, 4, 8), 5  # Adam gets each rate for that many times our time

content, style, *export = map(Path, sys.argv[1:])
photo, styles, loss = open_image(content, 512), [(open_image(style, 2048), 1)], PerceptualLoss(StyleOptions())
pixels = photo.width * photo.height
list(ImageOptimizer(loss, photo, styles, None).descend(Level(pixels, 1)))  # loads the weights

start, optimizer = time.monotonic(), ImageOptimizer(loss, photo, styles, None)
goal = [cost for level in levels(pixels, STEPS) for cost in optimizer.descend(level)][-1]
ours = time.monotonic() - start
print(f"coarse to fine: cost {goal:.3f} in {ours:.1f} s")

for path in export:
    model, data = convpipe.load(path), content.read_bytes()
    seconds = min(timeit.repeat(lambda model=model, data=data: model.predict(data), number=1, repeat=10))
    print(f"trained network: {seconds * 1000:.0f} ms, {ours / seconds:.0f} times faster")

for rate in RATES:
    start = time.monotonic()
    for cost in ImageOptimizer(loss, photo, styles, None).descend(Level(pixels, 10**6), lambda _, rate=rate: rate):
        if cost <= goal or time.monotonic() - start > PATIENCE * ours:
            break
    seconds = time.monotonic() - start
    print(f"plain Adam at a rate of {rate}: cost {cost:.3f} in {seconds:.1f} s, {seconds / ours:.1f} times as long")
