from dataclasses import asdict

import typer

from convpipe.components.terminal.options import JsonOption
from convpipe.components.terminal.output import print_json
from convpipe.components.terminal.progress import printable


def doctor(as_json: JsonOption = False) -> None:
    """Say what this machine has, train and export a tiny model on each device, and name the remedy for what fails."""
    from convpipe.pipeline.doctor import checks

    done = []
    for check in checks():
        done.append(check)
        if not as_json:
            remedy = f"\n{'':<20}{check.remedy}" if check.remedy else ""
            print(printable(f"{'FAIL' if check.remedy else 'ok':<6}{check.name:<14}{check.found}{remedy}"), flush=True)
    if as_json:
        print_json({"checks": list(map(asdict, done))})
    raise typer.Exit(int(any(check.remedy for check in done)))
