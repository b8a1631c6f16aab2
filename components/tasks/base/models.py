"""Which models a task has, and which one some data gets by default."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from convpipe.components.data.examples import Example, Finding
from convpipe.components.data.storage.packs import Packs
from convpipe.components.errors import InputError, require_known
from convpipe.components.models import FIXED, architecture_named, is_architecture, require_architecture
from convpipe.components.models.settings import ModelSettings
from convpipe.components.settings import Settings
from convpipe.components.settings.experiments import Space
from convpipe.components.tasks.base.spec import Details, ModelSpec
from convpipe.components.tasks.base.task import Part


class Method(NamedTuple):
    """One way to do a task, such as YOLO for detection."""

    network: Part
    objective: Part


class Trials(Protocol):
    """What the networks that some settings describe would do. Nothing is trained."""

    served: ModelSettings | None  # the network and the input size of the model in service
    packs: Packs
    has_time: bool  # the user gave a budget in minutes

    @property
    def spec(self) -> Callable[[ModelSettings], ModelSpec]: ...

    def features(self, settings: ModelSettings, examples: Sequence[Example]) -> np.ndarray:
        """[examples, width]: the vectors of the frozen backbone."""

    def seconds(self, settings: ModelSettings) -> float:
        """To answer for one image."""

    def note(self, tried: str, result: str) -> None:
        """For the terminal and the report."""


class ModelFactory(ABC):
    methods: ClassVar[dict[str, Method]]  # by `model.name`; the first is the default
    options: ClassVar[type[Settings]] = Settings  # of `model.options`
    is_portable: ClassVar[bool] = True  # its input has a fixed size, as ONNX and LiteRT need
    discloses: ClassVar[str] = "the names of the classes"  # what an export shows of the user's data

    def __init__(self, task: str) -> None:
        self.task = task

    @property
    def default_name(self) -> str:
        return next(iter(self.methods))

    def method(self, spec: ModelSpec) -> Method:
        return self.methods[spec.name]

    def check(self, settings: ModelSettings) -> None:
        """Raise ValueError if the settings name no model of this task."""
        if settings.name and is_architecture(settings.name):
            raise ValueError(f"{settings.name} is a backbone: write model.backbone={settings.name}, and no model.name")
        require_known(f"{self.task} model", settings.name or self.default_name, self.methods)
        if settings.backbone:
            require_architecture("backbone", settings.backbone)

    @abstractmethod
    def spec(self, settings: ModelSettings, examples: Sequence[Example], classes: list[str], device: str) -> ModelSpec:
        """Choose what the settings leave open, from the training examples and the device."""

    def choose(self, settings: ModelSettings, examples: Sequence[Example], trials: Trials) -> ModelSettings:
        """Fill in more of the settings, by trying networks on the training examples."""
        return settings

    def search_space(self, spec: ModelSpec, is_frozen: bool) -> Space:
        """What `tune` tries under `model`, around this spec. The first of each list of choices is its first guess."""
        return {}

    def default_spec(
        self,
        settings: ModelSettings,
        device: str,
        input_size: tuple[int, ...],
        classes: list[str],
        details: Details | None = None,
    ) -> ModelSpec:
        """With the method, backbone and weights that the settings name, or else the usual ones for the device."""
        name, backbone = settings.name or self.default_name, default_backbone(settings, device)
        weights = weights_origin(settings, backbone)
        return ModelSpec(self.task, name, backbone, weights, input_size, classes, details or Details())

    def findings(self, spec: ModelSpec, examples: Sequence[Example]) -> list[Finding]:
        """What this model will not learn from these examples."""
        return []


def default_backbone(settings: ModelSettings, device: str) -> str:
    on_a_cpu = "resnet10_slim" if settings.weights == "none" else "mobilenetv3"
    return settings.network or ("resnet34" if device == "gpu" else on_a_cpu)


def weights_origin(settings: ModelSettings, backbone: str, modality: str = "image") -> str:
    """Pretrained wherever there are such weights, unless the user says otherwise."""
    if architecture_named(backbone).is_fixed:
        return FIXED
    if settings.weights is None:
        return "imagenet" if architecture_named(backbone).pretrained and modality == "image" else "none"
    if settings.weights == "imagenet" and modality != "image":
        raise InputError(f"model.weights: ImageNet's are for images, and this data is {modality}s. Set it to none.")
    return "file" if settings.weights_file else settings.weights
