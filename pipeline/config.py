"""The config: reading it, applying `--set`, and saying what is wrong with it."""

import copy
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, ValidationError, field_validator, model_validator

from convpipe.components.data.naming import default_name
from convpipe.components.data.settings import DataSettings
from convpipe.components.data.source import SCHEMES
from convpipe.components.data.storage.buckets import is_url
from convpipe.components.errors import InputError, require_known
from convpipe.components.export.settings import ExportSettings
from convpipe.components.models.settings import NAMED_WEIGHTS, RUN_PREFIX
from convpipe.components.models.user_code import anchored
from convpipe.components.registry.settings import PushSettings
from convpipe.components.runtime.plugins import installed
from convpipe.components.settings import Settings, describe
from convpipe.components.settings.cluster import ClusterSettings
from convpipe.components.settings.experiments import MlflowSettings, TuneSettings
from convpipe.components.settings.yaml_text import parse_yaml
from convpipe.components.tasks import TASKS, task_named
from convpipe.components.tasks.sections import EvaluateSection, ModelSection, check_keys, model_files
from convpipe.components.training.settings import BUDGETS, TrainSettings
from convpipe.components.transforms import Augmentations, name_of
from convpipe.components.transforms.filters import STEPS, Filters

Target = str | os.PathLike[str] | Mapping[str, Any]
MODEL_FILES = [key for task in TASKS.values() for key in model_files(task)]
PATH_KEYS = (
    ("data", "path"),
    ("data", "corrections"),
    ("push", "to"),
    *(("model", key) for key in ("weights", *MODEL_FILES)),
)
TEXT_KEYS = ("name", "mlflow.experiment", "data.group_by", "push.override", *map(".".join, PATH_KEYS))


class Config(Settings):
    name: str | None = None
    """Names the runs and the default serving folder. Default: the data's folder."""
    task: (
        Annotated[str, AfterValidator(lambda name: require_known("task", name, TASKS | installed("tasks")))] | None
    ) = None
    """`classify`, `multilabel`, `detect`, `localize`, `landmarks`, `face` or `style`. Default: from the data."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Of the initial weights, the order and the augmentation."""
    data: DataSettings
    preprocess: Filters | None = None
    """[Filters](filters.md) that are trained through and travel inside the export. Default: none, or a warm start's."""
    augment: Augmentations | None = None
    """[The steps of the augmentation](#augmentation). Default: by task."""
    model: ModelSection = Field(default_factory=ModelSection)
    train: TrainSettings = Field(default_factory=TrainSettings)
    evaluate: EvaluateSection = Field(default_factory=EvaluateSection)
    export: ExportSettings = Field(default_factory=ExportSettings)
    push: PushSettings = Field(default_factory=PushSettings)
    cluster: ClusterSettings = Field(default_factory=ClusterSettings)
    tune: TuneSettings = Field(default_factory=TuneSettings)
    mlflow: MlflowSettings = Field(default_factory=MlflowSettings)

    @property
    def title(self) -> str:
        return self.name or default_name(self.data.path)

    @property
    def model_files(self) -> list[str]:
        """The files that the task's own keys under `model` name."""
        return [path for key in MODEL_FILES if (path := getattr(self.model, key))]

    @field_validator("name")
    @classmethod
    def _fit_for_a_folder(cls, name: str | None) -> str | None:
        if name is not None and (not name.strip(". ") or set(name) & set("/\\\0")):
            raise ValueError(f"it names the serving folder, so it cannot be {name!r}")
        return name

    @model_validator(mode="after")
    def _filters_fit(self) -> "Config":
        for step in self.preprocess or ():
            if not step.keeps_places:
                raise ValueError("preprocess: a filter must keep the image's size. Leave out stride and output")
            if self.export.portable and not step.is_portable:
                raise ValueError(
                    f"export.formats: with this {STEPS.name_of(step)} filter, a model is only a SavedModel"
                )
        return self

    @model_validator(mode="after")
    def _fit_for_the_task(self) -> "Config":
        if self.task:
            task = task_named(self.task)
            metrics = task.evaluator.metrics
            task.models.check(self.model)
            try:
                task.models.options.model_validate(self.model.options)
            except ValidationError as error:
                raise ValueError(describe(error, "model.options")) from error
            check_keys(task, "evaluate", self.evaluate)
            check_keys(task, "model", self.model)
            if self.export.portable and not task.models.is_portable:
                raise ValueError(f"export.formats: a model of the task '{task.name}' is only a SavedModel")
            for name in self.push.max:
                require_known("metric in push.max", name, metrics.lower_is_better)
            for step in self.augment or ():
                if step.joins not in (None, *task.preprocessor.joins):
                    raise ValueError(
                        f"augment: {name_of(step)} shows several images, which the task '{task.name}' cannot label"
                    )
            for name, floor in self.push.min.items():
                if name in metrics.lower_is_better:
                    raise ValueError(f"push.min: a lower {name} is a better one, so its limit belongs in push.max")
                if isinstance(floor, dict):
                    require_known("metric of a class in push.min", name, metrics.by_class)
                elif name in metrics.by_class and name not in metrics.higher_is_better:
                    raise ValueError(f'push.min: {name} needs a class: {{{name}: {{CLASS: {floor}}}}}, or "*" for all')
                else:
                    require_known("metric in push.min", name, metrics.higher_is_better)
        return self


def load_config(target: Target, overrides: Mapping[str, Any] | None = None) -> Config:
    """From a YAML file, a mapping or the data itself. Paths in a file start at its folder, others at ours."""
    origin, values = "", {}
    if isinstance(target, Mapping):
        values = copy.deepcopy(dict(target))
    elif (path := _at_home(os.fspath(target))).suffix.lower() in (".yaml", ".yml") and not path.is_dir():
        origin, values = f"{path}: ", _read(path)
    else:
        values = {"data": {"path": os.fspath(target)}}
    for key, value in (overrides or {}).items():
        _override(values, key, value, overrides or {})
    _anchor_paths(values, Path.cwd())
    return validated(values, origin)


def validated(values: dict[str, Any], origin: str = "") -> Config:
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        message = describe(error)
        raise InputError(origin + message + ("" if message.endswith((".", "?")) else ".")) from error


def parse_overrides(assignments: list[str]) -> dict[str, Any]:
    """KEY=VALUE texts. A value is YAML if it is a list, a mapping or null, and otherwise taken as it stands."""
    overrides = {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals or not key:
            raise InputError(f"--set {assignment}: write KEY=VALUE, such as --set train.epochs=10.")
        is_yaml = (value.startswith(("[", "{")) and key not in TEXT_KEYS) or value == "null"
        overrides[key] = parse_yaml(value, f"--set {key}") if is_yaml else value
    return overrides


def _read(path: Path) -> dict[str, Any]:
    try:
        values = parse_yaml(path.read_bytes(), path)
    except OSError as error:
        raise InputError(f"{path}: it cannot be opened ({error.strerror}). Check the path.") from error
    if not isinstance(values, dict):
        raise InputError(f"{path}: a config holds keys and values. `convpipe init DATA` prints one to start from.")
    if "data" not in values and values.keys() & {"names", "nc"}:  # not a config, but YOLO's description of data
        values = {"data": {"path": path.name}}
    if isinstance(values.get("push"), dict) and values["push"].get("override"):
        raise InputError(f"{path}: push.override would lift the gate for every run. Give it once, with --set.")
    _anchor_paths(values, path.parent)
    return values


def _override(values: dict[str, Any], key: str, value: Any, overrides: Mapping[str, Any]) -> None:
    *sections, last = key.split(".")
    for section in sections:
        if values.get(section) is None:
            values[section] = {}
        values = values[section]
        if not isinstance(values, dict):
            raise InputError(f"--set {key}: '{section}' has no keys inside. Set it whole.")
    if sections == ["train"] and last in BUDGETS and value is not None:  # it replaces the file's budget, of any kind
        for budget in BUDGETS:
            if f"train.{budget}" not in overrides:
                values.pop(budget, None)
    values[last] = copy.deepcopy(value)


def _anchor_paths(values: dict[str, Any], base: Path) -> None:
    for section, key in PATH_KEYS:
        value = values[section].get(key) if isinstance(values.get(section), dict) else None
        if isinstance(value, str | os.PathLike) and (text := os.fspath(value)):
            is_name = (
                text.startswith((*SCHEMES, RUN_PREFIX))
                or is_url(text)
                or (key == "weights" and text.lower() in NAMED_WEIGHTS)
            )
            values[section][key] = text if is_name else str(absolute(base / _at_home(text)))
    for key in ("name", "backbone") if isinstance(values.get("model"), dict) else ():
        if isinstance(name := values["model"].get(key), str):
            values["model"][key] = anchored(name, base)


def absolute(path: Path) -> Path:
    """Resolve all but the last part, so that the neighbours of a linked file are those of the link."""
    return path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name


def _at_home(text: str) -> Path:
    return Path(text).expanduser() if text.partition("/")[0] == "~" else Path(text)


def written_keys(section: Settings, prefix: str = "") -> list[str]:
    """The dotted keys that the user gave a value. The others have whatever default this release has."""
    keys = []
    for name in sorted(section.model_fields_set):
        value = getattr(section, name)
        if isinstance(value, Settings):
            keys += written_keys(value, f"{prefix}{name}.")
        elif value is not None:
            keys.append(prefix + name)
    return keys
