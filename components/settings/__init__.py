"""The base class of every section of the config."""

from typing import Any, Generic, TypeVar, cast

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer, ValidationError, model_validator

from convpipe.components.errors import require_known


class Settings(BaseModel):
    """The docstring under a key is its line in docs/config.md. Where the default is None, it says what is chosen."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if values is None:  # a section whose lines are all commented out
            return {}
        if isinstance(values, dict):
            for key in values:
                require_known("key", str(key), cls.model_fields)
        return values


S = TypeVar("S", bound=Settings)


class Steps(Generic[S]):
    """The items of a list in the config, each a name or `{name: {setting: value}}`."""

    def __init__(self, noun: str, table: dict[str, type[S]]) -> None:
        self.noun, self.table = noun, table
        self.validator, self.serialiser = BeforeValidator(self.parse), PlainSerializer(self.as_config)

    def parse(self, step: Any) -> S:
        if isinstance(step, tuple(self.table.values())):
            return cast(S, step)
        if isinstance(step, str):
            step = {step: {}}
        if not isinstance(step, dict) or len(step) != 1:
            raise ValueError(f"write each {self.noun} as a name, or as {{name: {{setting: value}}}}")
        ((name, settings),) = step.items()
        try:
            return self.table[require_known(self.noun, str(name), self.table)].model_validate(settings)
        except ValidationError as error:
            raise ValueError(describe(error, name)) from error

    def name_of(self, step: S) -> str:
        return next(name for name, kind in self.table.items() if kind is type(step))

    def as_config(self, step: S) -> dict[str, Any]:
        return {self.name_of(step): step.model_dump(mode="json")}


def describe(error: ValidationError, *prefix: str) -> str:
    """The first fault, as "key: cause"."""
    fault = error.errors()[0]
    key = ".".join(str(part) for part in (*prefix, *fault["loc"]) if "[" not in str(part))
    if fault["type"] == "value_error":
        cause = str(fault["ctx"]["error"])
    elif fault["type"] == "missing":
        cause = "this key is required"
    elif fault["type"] == "model_type":
        cause = f"this is a section of keys and values, but it is {fault['input']!r}"
    else:
        cause = f"{fault['msg'].replace('Input', 'it', 1)}, but it is {fault['input']!r}"
    return f"{key}: {cause}" if key else cause
