"""The arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="An export, or a serving folder.")]
DataArgument = Annotated[str, typer.Argument(metavar="DATA", help="A folder, a file, sample:NAME or tfds:NAME.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]
SetOption = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Such as train.epochs=10.")]
WorkspaceOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Default: $CONVPIPE_WORKSPACE, or ./convpipe-workspace.")
]

EngineOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="tensorflow, onnxruntime or openvino. Default: the quickest.")
]
TargetArgument = Annotated[
    str, typer.Argument(metavar="TARGET", help="A YAML config, a folder, a file, sample:NAME or tfds:NAME.")
]
NoPushOption = Annotated[bool, typer.Option("--no-push", help="Leave the serving folder as it is.")]
