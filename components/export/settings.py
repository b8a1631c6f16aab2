"""The `export` section of the config."""

from typing import Annotated

from pydantic import AfterValidator, Field

from convpipe.components.errors import require_known
from convpipe.components.inference.formats import FORMATS
from convpipe.components.settings import Settings

Format = Annotated[str, AfterValidator(lambda name: require_known("format", name.lower(), ("saved_model", *FORMATS)))]


class ExportSettings(Settings):
    formats: list[Format] = Field(["saved_model"], min_length=1)
    """That is always written; add [`onnx`, `litert` or `openvino`](exports.md#onnx-and-litert), or one with `_int8`."""

    @property
    def portable(self) -> list[str]:
        """The SavedModel is always written; these come beside it."""
        return [name for name in FORMATS if name in self.formats]
