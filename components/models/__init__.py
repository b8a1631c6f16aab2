"""The table of architectures. Importing it does not import TensorFlow."""

from dataclasses import dataclass
from typing import Any

from components.errors import InputError, suggest
from components.runtime import start_tensorflow


@dataclass(frozen=True)
class Pretrained:
    """ImageNet weights that timm publishes on the Hugging Face Hub."""

    repository: str
    revision: str = "main"
    classifier: str = "fc"
    licence: str = "Apache-2.0; trained on ImageNet-1k, whose images have their own terms"
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    deviation: tuple[float, ...] = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Architecture:
    builder: str  # "module:function", from normalised images to Features
    usual_size: int
    pretrained: Pretrained | None = None
    smallest_size: int = 32
    depthwise: bool = False  # bfloat16 slows these nets on a CPU


def _resnet(depth: int, revision: str = "main") -> Architecture:
    weights = Pretrained(f"timm/resnet{depth}.a1_in1k", revision)
    return Architecture(f"components.models.resnet:resnet{depth}", 224, weights)


def _small_resnet(depth: int) -> Architecture:
    return Architecture(f"components.models.resnet:resnet{depth}", 32, smallest_size=8)


ARCHITECTURES = {
    "lenet5": Architecture("components.models.lenet:lenet5", 32, smallest_size=16),
    "resnet8": _small_resnet(8),
    "resnet20": _small_resnet(20),
    "resnet32": _small_resnet(32),
    "resnet56": _small_resnet(56),
    "resnet110": _small_resnet(110),
    "resnet18": _resnet(18, "491b427b45c94c7fb0e78b5474cc919aff584bbf"),
    "resnet34": _resnet(34, "0e8757122c4c09b15fb9300c0fd09b3fe89e28bf"),
    "resnet50": _resnet(50, "767268603ca0cb0bfe326fa87277f19c419566ef"),
    "resnet101": _resnet(101),
    "resnet152": _resnet(152),
    "mobilenetv3": Architecture(
        "components.models.mobilenet:mobilenetv3",
        224,
        Pretrained("timm/mobilenetv3_large_100.ra_in1k", "96f46a1c52932f27492dff66c72378eb99b443a7", "classifier"),
        depthwise=True,
    ),
}


def architecture_named(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise InputError(f"Unknown model '{name}'. {suggest(name, ARCHITECTURES)}")
    return ARCHITECTURES[name]


def create(
    name: str, classes: int = 1000, input_size: int | tuple[int, int] | None = None, weights: str = "none"
) -> Any:
    """A Keras classifier from float RGB in 0..255 to logits. With 1,000 classes, pretrained weights fill all of it."""
    architecture = architecture_named(name)
    start_tensorflow()
    import keras

    from components.models.assembly import HEAD, assemble

    size = input_size or architecture.usual_size
    whole = architecture.pretrained if weights != "none" and classes == 1000 else None
    last = keras.layers.Dense(classes, name=whole.classifier if whole else HEAD)
    return assemble(name, (size, size) if isinstance(size, int) else size, weights, lambda found: last(found.vector))
