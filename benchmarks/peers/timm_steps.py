"""Print the images a second of training timm's ResNet-18 on ready tensors. Runs in the peers' environment.

python timm_steps.py SIZE BATCH float32|mixed_bfloat16
"""

import statistics
import sys
import time

import timm
import torch

size, batch, classes = int(sys.argv[1]), int(sys.argv[2]), 10
model = timm.create_model("resnet18", num_classes=classes).to(memory_format=torch.channels_last)
optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
images = torch.randn(batch, 3, size, size).to(memory_format=torch.channels_last)
labels = torch.randint(classes, [batch])


def seconds_of_a_step():
    start = time.monotonic()
    with torch.autocast("cpu", torch.bfloat16, enabled=sys.argv[3] == "mixed_bfloat16"):
        loss = torch.nn.functional.cross_entropy(model(images), labels)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return time.monotonic() - start


print(batch / statistics.median([seconds_of_a_step() for _ in range(18)][3:]))
