"""Fine-tune a timm model from ImageNet, and print its test accuracy over time. Runs in the peers' environment.

python timm_train.py FOLDER MODEL SEED     (FOLDER comes from `layouts.for_timm`)
"""

import copy
import json
import os
import sys
import time

import timm
import torch
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder

STARTED = float(os.environ["STARTED"])  # the command, so that the imports count
SIZE, EPOCHS, BATCH, RATE = 160, 5, 32, 1e-3
folder, name, seed = sys.argv[1:]


def batches(split, *geometry):
    normalize = transforms.Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)
    photos = ImageFolder(f"{folder}/{split}", transforms.Compose([*geometry, transforms.ToTensor(), normalize]))
    return DataLoader(photos, BATCH, shuffle=split == "train")


@torch.inference_mode()
def accuracy(model):
    test = batches("test", transforms.Resize(SIZE), transforms.CenterCrop(SIZE))
    hits = [model.eval()(images).argmax(1) == labels for images, labels in test]
    return torch.cat(hits).float().mean().item()


torch.manual_seed(int(seed))
training = batches("train", transforms.RandomResizedCrop(SIZE, scale=(0.5, 1)), transforms.RandomHorizontalFlip())
model = timm.create_model(name, pretrained=True, num_classes=len(training.dataset.classes))
model = model.to(memory_format=torch.channels_last)
optimizer = torch.optim.AdamW(model.parameters())
rates = torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, epochs=EPOCHS, steps_per_epoch=len(training))
snapshots = {}
for _ in range(EPOCHS):
    for images, labels in training:
        torch.nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
        optimizer.zero_grad()
        rates.step()
    snapshots[time.time() - STARTED] = copy.deepcopy(model)  # scored later, outside the time

snapshots.popitem()
last = accuracy(model)  # a user tests the last model, so this much counts
end = time.time() - STARTED
print(json.dumps([*((seconds, accuracy(earlier)) for seconds, earlier in snapshots.items()), (end, last)]))
