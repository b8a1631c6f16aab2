from typing import Annotated

import typer

from convpipe.components.inference.model import Model, announced
from convpipe.components.terminal.options import DataArgument, EngineOption, JsonOption, ModelArgument, WorkspaceOption
from convpipe.components.terminal.output import print_facts, print_json
from convpipe.pipeline import api


def evaluate(
    model: ModelArgument,
    data: DataArgument,
    empty_images: Annotated[str | None, typer.Option(metavar="background|skip", help="As data.empty_images.")] = None,
    engine: EngineOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score an export on labelled data. Images it trained on, and classes it does not know, are counted apart."""
    assessment = api.evaluate(announced(Model(model, engine)), data, workspace, empty_images)
    if as_json:
        print_json(assessment.to_dict())
        return
    unknown = ", ".join(f"{name} ({count:,})" for name, count in assessment.unknown_classes.items()) or None
    findings = len(assessment.findings) or None
    print()
    print_facts({**assessment.metrics, "unknown classes": unknown, "findings": findings, "report": assessment.report})
