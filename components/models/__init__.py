"""The table of architectures. Importing it does not import TensorFlow."""

import re
from dataclasses import dataclass, field
from typing import Any

from convpipe.components.errors import InputError, require_known, suggest
from convpipe.components.models.applications import APPLICATION_NAMES
from convpipe.components.models.pinned import DLIB_RESNET, on_hub
from convpipe.components.models.weight_files import WeightFile
from convpipe.components.runtime.startup import start_tensorflow

CUSTOM = "custom"  # the network that `model.layers` lists
FIXED = "fixed"  # the weights of an architecture that `is_fixed`
APPLICATIONS = "keras.applications."
IMAGENET_TERMS = "trained on ImageNet-1k, whose images have their own terms"


@dataclass(frozen=True)
class Pretrained:
    """The setting `imagenet` means these weights, whatever they were trained on."""

    file: WeightFile
    classifier: str | None = "fc"  # the name of its layer for ImageNet's classes
    licence: str = f"Apache-2.0; {IMAGENET_TERMS}"
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    deviation: tuple[float, ...] = (0.229, 0.224, 0.225)
    reader: str = "safetensors.numpy:load_file"  # from the file's path to its tensors, as PyTorch lays them out


@dataclass(frozen=True)
class Architecture:
    builder: str  # "module:function", from normalised inputs and `options` to Features
    usual_size: int
    pretrained: Pretrained | None = None
    options: dict[str, Any] = field(default_factory=dict)
    grid_options: dict[str, Any] = field(default_factory=dict)  # for a head that needs maps at exact strides
    smallest_size: int = 8  # of a default input
    size_step: int = 32  # its default sides are multiples of this
    images_only: bool = False
    grey: bool = False  # made for one channel, and so given one where the data is grey
    is_fixed: bool = False  # its weights are designed, and train only where `train.freeze` says so
    likes_bfloat16: bool = False  # it is known to train faster so, on a CPU that has such instructions
    parts: tuple[str, ...] = ()  # the architectures whose weights it has, if it joins several
    rate: float = 1  # on the default learning rate; a deep net without BatchNorm needs less


def _resnets() -> dict[str, Architecture]:
    table = {}
    for family, skips in (("resnet", True), ("plain", False)):
        for depth in (8, 20, 32, 56, 110):
            options = {"depth": depth, "skips": skips}
            table[f"{family}{depth}"] = Architecture(
                "convpipe.components.models.resnet:small_resnet", 32, None, options
            )
        for depth in (18, 34, 50, 101, 152):
            weights = Pretrained(on_hub(f"timm/resnet{depth}.a1_in1k")) if skips else None
            options = {"depth": depth, "skips": skips}
            table[f"{family}{depth}"] = Architecture(
                "convpipe.components.models.resnet:resnet", 224, weights, options, likes_bfloat16=True
            )
    return table


_VGG16 = Pretrained(on_hub("timm/vgg16.tv_in1k"), "head.fc", f"BSD-3-Clause; {IMAGENET_TERMS}")
_INCEPTION = Pretrained(on_hub("timm/inception_v3.tv_in1k"), mean=(0.5,) * 3, deviation=(0.5,) * 3)
_MOBILENET = Pretrained(on_hub("timm/mobilenetv3_large_100.ra_in1k"), "classifier")


_DLIB = Pretrained(
    DLIB_RESNET,
    None,
    "CC0; trained on about 3 million faces from FaceScrub, VGG Face and the web",
    mean=(122.782 / 255, 117.001 / 255, 104.298 / 255),
    deviation=(256 / 255,) * 3,
    reader="convpipe.components.models.dlib_resnet:read_tensors",
)


def _dinov2(size: str, width: int, depth: int) -> Architecture:
    weights = Pretrained(on_hub(f"facebook/dinov2-{size}"), None, "Apache-2.0; trained on LVD-142M, without labels")
    return Architecture(
        "convpipe.components.models.dinov2:dinov2",
        120,
        weights,
        {"width": width, "depth": depth},
        {"stride": 16},
        smallest_size=28,
        size_step=14,
        images_only=True,
        likes_bfloat16=True,
        rate=0.3,
    )


ARCHITECTURES = {
    "lenet5": Architecture("convpipe.components.models.lenet:lenet5", 32, smallest_size=32, grey=True),
    "lenet5_original": Architecture(
        "convpipe.components.models.lenet:lenet5",
        32,
        None,
        {"activation": "tanh", "pooling": "average"},
        smallest_size=32,
        grey=True,
    ),
    "convnet": Architecture("convpipe.components.models.convnet:convnet", 32),
    "alexnet": Architecture("convpipe.components.models.alexnet:alexnet", 227, smallest_size=67, rate=0.06),
    "vgg16": Architecture(
        "convpipe.components.models.vgg:vgg",
        224,
        _VGG16,
        {"depth": 16},
        smallest_size=32,
        rate=0.03,
        likes_bfloat16=True,
    ),
    "vgg19": Architecture(
        "convpipe.components.models.vgg:vgg", 224, None, {"depth": 19}, smallest_size=32, rate=0.03, likes_bfloat16=True
    ),
    "nin": Architecture("convpipe.components.models.nin:nin", 32),
    "googlenet": Architecture("convpipe.components.models.googlenet:googlenet", 224, rate=0.4),
    "inception_v3": Architecture(
        "convpipe.components.models.inception:inception_v3",
        299,
        _INCEPTION,
        grid_options={"padding": "same"},
        smallest_size=75,
        images_only=True,
        rate=0.4,
    ),
    **_resnets(),
    "resnet10_slim": Architecture("convpipe.components.models.resnet:slim_resnet", 224, likes_bfloat16=True),
    "filter_bank": Architecture(
        "convpipe.components.models.filter_bank:filter_bank", 192, images_only=True, is_fixed=True
    ),
    "windownet": Architecture("convpipe.components.models.windownet:windownet", 28, smallest_size=28, images_only=True),
    "restyler": Architecture("convpipe.components.models.restyler:restyler", 96, images_only=True),
    "mobilenetv3": Architecture(
        "convpipe.components.models.mobilenet:mobilenetv3", 224, _MOBILENET, images_only=True, likes_bfloat16=True
    ),
    "dlib_resnet": Architecture(
        "convpipe.components.models.dlib_resnet:dlib_resnet", 150, _DLIB, smallest_size=150, images_only=True, rate=0.03
    ),
    "dinov2_small": _dinov2("small", 384, 12),
    "dinov2_base": _dinov2("base", 768, 12),
    "dinov2_large": _dinov2("large", 1024, 24),
}
ARCHITECTURES["dinov2_mobilenet"] = Architecture(
    "convpipe.components.models.dinov2_mobilenet:dinov2_mobilenet",
    262,
    Pretrained(WeightFile("facebook/dinov2-small, timm/mobilenetv3_large_100.ra_in1k"), classifier=None),
    smallest_size=56,
    size_step=28,
    images_only=True,
    likes_bfloat16=True,
    parts=("dinov2_small", "mobilenetv3"),
)


def canonical_name(name: str) -> str:
    """Letter case and separators are free, but for a function of the user's."""

    def bare(text: str) -> str:
        return re.sub("[-_ ]", "", text.lower())

    if ":" in name:
        return name
    known = {bare(one): APPLICATIONS + one for one in APPLICATION_NAMES}
    known |= {bare(full): full for full in known.values()} | {bare(one): one for one in ARCHITECTURES}
    return known.get(bare(name), name.lower())


def is_architecture(name: str) -> bool:
    is_application = name.startswith(APPLICATIONS) and name.removeprefix(APPLICATIONS) in APPLICATION_NAMES
    return name in (*ARCHITECTURES, CUSTOM) or is_application or ":" in name


def require_architecture(noun: str, name: str) -> None:
    if not is_architecture(name):
        require_known(noun, name, [*ARCHITECTURES, *APPLICATION_NAMES])


def architecture_named(name: str) -> Architecture:
    if name in ARCHITECTURES:
        return ARCHITECTURES[name]
    if not is_architecture(name):
        raise InputError(f"Unknown model '{name}'. {suggest(name, [*ARCHITECTURES, *APPLICATION_NAMES])}")
    if name.startswith(APPLICATIONS):
        weights = Pretrained(WeightFile(name), licence=f"as Keras states for that model; {IMAGENET_TERMS}")
        return Architecture("", 224, weights, smallest_size=75, images_only=True)
    return Architecture("", 64, rate=0.4)


def create(
    name: str,
    classes: int = 1000,
    input_size: int | tuple[int, int] | None = None,
    weights: str = "none",
    auxiliary: bool = False,
) -> Any:
    """A Keras classifier from float RGB in 0..255 to logits. With 1,000 classes, pretrained weights fill all of it.

    With `auxiliary`, GoogLeNet's two side classifiers follow as further outputs.
    """
    architecture = architecture_named(name := canonical_name(name))
    start_tensorflow()
    from convpipe.components.models.assembly import HEAD, BackboneSpec, assemble, classifier
    from convpipe.components.models.pretrained import load_weights

    size = input_size or architecture.usual_size
    shape = (*((size, size) if isinstance(size, int) else size), 3)
    model = assemble(BackboneSpec(name, shape, weights, classes, architecture.grey), classifier(classes, auxiliary))
    head = architecture.pretrained.classifier if name in ARCHITECTURES and architecture.pretrained else None
    if weights != "none" and classes == 1000 and head:
        load_weights({head: model.get_layer(HEAD)}, name, weights)
    return model
