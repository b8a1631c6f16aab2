"""What a stage may ask of a task."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

import numpy as np
from PIL import Image
from pydantic import BeforeValidator

from components.data.classes import identities_of, images_by_class, natural_order
from components.data.examples import Example, Finding, Index
from components.errors import InputError, require_known
from components.figures.values import array_picture
from components.models import FIXED, architecture_named, is_architecture, require_architecture
from components.models.layer_list import Layers
from components.progress import counted
from components.settings import Settings
from components.transforms.base import Sample
from components.transforms.filters import Filters

if TYPE_CHECKING:
    from components.data.packs import Packs
    from components.figures.blocks import Block
    from components.metrics.comparison import Scorecard
    from components.models.settings import ModelSettings
    from components.tasks.method import Method
    from components.tasks.settings import EvaluateSettings
    from components.transforms.base import View

CLASS_OUTPUTS = ("label", "labels")
Answer = dict[str, Any]  # one image's row of the export's outputs
Calibration = dict[str, float | list[float]]  # what is chosen on the validation split, and travels in the export
Value = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]  # JSON has no NaN
Metrics = dict[str, Value]
ClassMetrics = dict[str, dict[str, Value]]  # by metric, then by class


@dataclass(frozen=True)
class Plan:
    """A model with every default resolved: all that a method needs beside the weights."""

    task: str
    name: str
    backbone: str
    weights: str  # "imagenet", "none", "file" or FIXED. A warm start keeps its first ancestor's
    input_size: tuple[int, ...]
    classes: list[str]
    details: dict[str, Any] = field(default_factory=dict)  # the method's own
    inherited: list[str] | None = None  # with a warm start, the classes whose outputs are the parent's
    continues: bool = False  # the whole head is the parent's, for the same input size and options
    kind: str = "image"
    channels: int = 3  # of an input
    grey: bool = False  # the network sees one channel of an image
    statistics: tuple[list[float], list[float]] | None = None  # each channel's mean and deviation, if it is no image
    layers: Layers = field(default_factory=list)
    preprocess: Filters = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)  # the task's, with their defaults

    @property
    def pretrained(self) -> bool:
        return self.weights != "none"

    @property
    def title(self) -> str:
        return self.name if self.name == self.backbone else f"{self.name} on {self.backbone}"

    @property
    def job(self) -> str:
        """Only a model of the same job can take another's place."""
        return f"{self.task}, on {self.kind}s of {counted(self.channels, 'channel')}"


@dataclass(frozen=True)
class Outcome:
    """A model's answers beside the truth."""

    examples: Sequence[Example]
    answers: Sequence[Answer]
    classes: list[str]
    calibration: Calibration

    def part(self, numbers: Sequence[int]) -> Outcome:
        return replace(self, examples=[self.examples[n] for n in numbers], answers=[self.answers[n] for n in numbers])


class Suspect(NamedTuple):
    """An example whose labels may be wrong."""

    doubt: float
    example: Example
    reason: str


@dataclass(frozen=True)
class Evaluation:
    calibration: Calibration
    validation: Metrics
    test: Metrics
    by_class: ClassMetrics  # on the test split


class Task(ABC):
    """A task owns its labels, its metrics, its pictures and the meaning of its answers."""

    name: ClassVar[str]
    labels: ClassVar[str]  # the first task that such labels are for, as readers name it
    methods: ClassVar[dict[str, str]]  # by `model.name`, each as "module:class"
    options: ClassVar[type[Settings]] = Settings  # of `model.options`
    kinds: ClassVar[tuple[str, ...]] = ("image",)
    class_noun: ClassVar[str] = "class"
    needs: ClassVar[str] = "A class needs at least three different images or groups, and one name in all splits."
    lower_is_better: ClassVar[tuple[str, ...]] = ()  # the metrics that `push.max` may name
    figures: ClassVar[tuple[str, ...]]  # the metrics that `push.min` may name
    class_figures: ClassVar[tuple[str, ...]] = ()  # those that it may name for a class
    headline: ClassVar[tuple[str, ...]]
    chosen_by: ClassVar[str]  # the metric that picks the checkpoint
    usual_model: ClassVar[str]  # the default of `model.name`, or an example
    default_augment: ClassVar[list[Any]]
    letterbox: ClassVar[bool] = False  # images keep their shape on the canvas
    joins: ClassVar[tuple[str, ...]] = ()  # the ways of joining examples that its labels survive
    learnt_details: ClassVar[tuple[str, ...]] = ()  # the details of a plan that the weights are fitted to
    has_labels_to_doubt: ClassVar[bool] = True
    is_portable: ClassVar[bool] = True  # one input of a fixed size is all that ONNX and LiteRT need to answer
    answers_with_pictures: ClassVar[bool] = False  # of any size, so it has no canvas for `preprocess` to work on
    model_files: ClassVar[dict[str, str]] = {}  # the further keys of `model` that it needs, each with an example
    evaluate_keys: ClassVar[tuple[str, ...]] = ()  # those of the `evaluate` section that it heeds
    discloses: ClassVar[str] = "the names of the classes"  # of the user's data, in an export
    picture_width: ClassVar[int] = 150  # in the report

    @abstractmethod
    def screen(self, examples: Sequence[Example]) -> tuple[list[Example], list[Finding]]:
        """The examples that can be used, with their labels made sound, and what was wrong."""

    def restrict(self, example: Example, classes: set[str]) -> Example | None:
        """The example as a model of only these classes sees it, or None if it is then of no use."""
        return example

    def restrict_all(self, examples: Sequence[Example], classes: Sequence[str]) -> list[Example]:
        known = set(classes)
        return [kept for example in examples if (kept := self.restrict(example, known))]

    def suited(self, examples: Sequence[Example]) -> tuple[list[Example], list[Finding]]:
        """Once the classes are chosen: the examples that the task can express, and why the others are set aside."""
        return list(examples), []

    def classes_of(self, examples: Sequence[Example]) -> list[str]:
        return natural_order(images_by_class(examples))

    def census(self, index: Index) -> list[str]:
        """What the data holds, for the terminal."""
        counts = {self.class_noun: len(index.classes), "identity": len(identities_of(index.examples))}
        return [counted(count, noun) for noun, count in counts.items() if count]

    def can_judge(self, examples: Sequence[Example]) -> bool:
        """Whether the metrics are defined for these."""
        return bool(examples)

    def check_classes(self, classes: list[str]) -> None:
        """Raise InputError if nothing can be learnt from these."""
        return

    def check_model(self, settings: ModelSettings) -> None:
        """Raise ValueError if the settings name no model of this task."""
        if settings.name and is_architecture(settings.name):
            raise ValueError(f"{settings.name} is a backbone: write model.backbone={settings.name}, and no model.name")
        require_known(f"{self.name} model", settings.name or self.usual_model, self.methods)
        if settings.backbone:
            require_architecture("backbone", settings.backbone)

    @abstractmethod
    def plan(self, settings: ModelSettings, examples: Sequence[Example], classes: list[str], device: str) -> Plan:
        """Choose what the settings leave open from the training examples and the device."""

    def method(self, plan: Plan) -> Method:
        method: Method = resolve_name(self.methods[plan.name])(plan, self.letterbox)
        return method

    def cautions(self, plan: Plan, examples: Sequence[Example]) -> list[Finding]:
        """What this model will not learn from these examples."""
        return []

    def sample(self, example: Example, image: Any, classes: list[str]) -> Sample:
        """The image with whatever an augmentation has to move."""
        return Sample(image, example.record.width, example.record.height)

    def preview(self, view: View, classes: list[str]) -> Image.Image:
        """An augmented sample with its labels drawn."""
        return view.image if isinstance(view.image, Image.Image) else array_picture(view.image)

    @abstractmethod
    def measure(self, outcome: Outcome) -> Metrics: ...

    def in_brief(self, metrics: Metrics) -> Metrics:
        """Those for the terminal."""
        return {name: metrics[name] for name in self.headline}

    def by_class(self, outcome: Outcome) -> ClassMetrics:
        """`class_figures`, for the classes that the examples have."""
        return {}

    @abstractmethod
    def scorecard(self, outcome: Outcome, classes: list[str]) -> Scorecard:
        """What the gate compares, as if there were only these classes. The model need not know them all."""

    def rank(self, metrics: Metrics) -> list[float]:
        """Of two checkpoints, the one with the greater list is kept."""
        return [self.merit(self.chosen_by, metrics[self.chosen_by])]

    def merit(self, metric: str, value: float) -> float:
        return -value if metric in self.lower_is_better else value

    def check_training(self, metrics: Metrics) -> None:
        """Raise ConvpipeError if these validation metrics, from the second half of a training, show that it failed."""
        return

    @abstractmethod
    def intervals(self, outcome: Outcome) -> dict[str, tuple[float, float]]: ...

    def uncalibrated(self, classes: list[str]) -> Calibration:
        return {}

    def calibrate(self, outcome: Outcome, training: Sequence[Example], settings: EvaluateSettings) -> Calibration:
        """From the uncalibrated answers to the validation split."""
        return outcome.calibration

    def baselines(self, training: Sequence[Example], outcome: Outcome) -> dict[str, Metrics]:
        """The headline metrics of answering without looking, by title."""
        return {}

    def suspects(self, outcome: Outcome) -> list[Suspect]:
        """Asked only of a task that `has_labels_to_doubt`."""
        return []

    def explain(self, outcome: Outcome, packs: Packs) -> list[Block]:
        """The report's tables and pictures."""
        return []

    @abstractmethod
    def disagreement(self, first: Answer, second: Answer) -> float:
        """How far two answers to one image lie apart, on a scale where 0.001 is rounding."""

    @abstractmethod
    def describe(self, answer: Answer, threshold: float | None) -> dict[str, Any]:
        """An answer as `predict` gives it."""

    def coco_results(self, described: dict[str, Any]) -> list[dict[str, Any]]:
        """A described answer as rows of COCO's results format, with `category_name` and without ids."""
        raise InputError(f"--coco writes boxes, and this model's task is '{self.name}'. Use --json.")

    @abstractmethod
    def caption(self, described: dict[str, Any]) -> str:
        """A described answer in one line."""

    @abstractmethod
    def draw(self, image: Image.Image, described: dict[str, Any], classes: list[str]) -> Image.Image: ...


def backbone_for(settings: ModelSettings, device: str) -> str:
    on_a_cpu = "resnet10_slim" if settings.weights == "none" else "mobilenetv3"
    return settings.network or ("resnet34" if device == "gpu" else on_a_cpu)


def weights_kind(settings: ModelSettings, backbone: str, kind: str = "image") -> str:
    """Pretrained wherever there are such weights, unless the user says otherwise."""
    if architecture_named(backbone).is_fixed:
        return FIXED
    if settings.weights is None:
        return "imagenet" if architecture_named(backbone).pretrained and kind == "image" else "none"
    if settings.weights == "imagenet" and kind != "image":
        raise InputError(f"model.weights: ImageNet's are for images, and this data is {kind}s. Set it to none.")
    return "file" if settings.weights_file else settings.weights


def image_sizes(examples: Sequence[Example]) -> np.ndarray:
    """[N, 2] heights and widths."""
    return np.array([(example.record.height, example.record.width) for example in examples], np.int32)
