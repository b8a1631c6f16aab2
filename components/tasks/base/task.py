"""A task: a name, and the parts that the stages call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from convpipe.components.settings import Settings

if TYPE_CHECKING:
    from convpipe.components.tasks.base.evaluator import Evaluator
    from convpipe.components.tasks.base.labels import LabelHandler
    from convpipe.components.tasks.base.models import ModelFactory
    from convpipe.components.tasks.base.network import Network
    from convpipe.components.tasks.base.objective import Objective
    from convpipe.components.tasks.base.prediction import Prediction
    from convpipe.components.tasks.base.preprocessor import Preprocessor
    from convpipe.components.tasks.base.reporter import Reporter
    from convpipe.components.tasks.base.spec import ModelSpec

Part = type | str  # a class, or "module:class" to import it only when it is used


class Task:
    def __init__(
        self,
        name: str,
        *,
        labels: Part,
        models: Part,
        prediction: Part,
        evaluator: Part,
        preprocessor: Part = "convpipe.components.tasks.base.preprocessor:Preprocessor",
        reporter: Part = "convpipe.components.tasks.base.reporter:Reporter",
        settings: Mapping[str, type[Settings]] | None = None,
        commands: Sequence[str] = (),
        pretrained: Mapping[str, str] | None = None,
        annotator: str = "",
    ) -> None:
        """`settings` adds keys to sections of the config, and `commands` are "module:function" for the command line.

        `pretrained` are models that need no training, by name; each function gives a model and its spec. `annotator`
        is the class that adds names from a gallery to the server's predictions.
        """
        self.pretrained, self.annotator = pretrained or {}, annotator
        self.name, self.settings, self.commands = name, settings or {}, commands
        self.parts = {
            "labels": labels,
            "preprocessor": preprocessor,
            "models": models,
            "prediction": prediction,
            "evaluator": evaluator,
            "reporter": reporter,
        }

    @cached_property
    def labels(self) -> LabelHandler:
        return _load(self.parts["labels"])()

    @cached_property
    def preprocessor(self) -> Preprocessor:
        return _load(self.parts["preprocessor"])()

    @cached_property
    def models(self) -> ModelFactory:
        return _load(self.parts["models"])(self.name)

    @cached_property
    def prediction(self) -> type[Prediction]:
        return _load(self.parts["prediction"])

    @cached_property
    def evaluator(self) -> Evaluator:
        return _load(self.parts["evaluator"])()

    @cached_property
    def reporter(self) -> Reporter:
        return _load(self.parts["reporter"])()

    def network(self, spec: ModelSpec) -> Network:
        return _load(self.models.method(spec).network)(spec, self.preprocessor.modality(spec))

    def objective(self, spec: ModelSpec) -> Objective:
        return _load(self.models.method(spec).objective)(self.network(spec))


def _load(part: Part) -> Any:
    return resolve_name(part) if isinstance(part, str) else part
