import socket
from pathlib import Path
from typing import Annotated

import typer

from convpipe.components.errors import InputError
from convpipe.components.inference.manifest import find_export
from convpipe.components.inference.model import announced
from convpipe.components.registry.folder import ServingFolder
from convpipe.components.runtime.extras import require_extra
from convpipe.components.terminal import progress
from convpipe.components.terminal.options import EngineOption


def serve(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A serving folder, or one export.")],
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any that is free.")] = 8501,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The server asks for no password.")] = "127.0.0.1",
    max_mib: Annotated[float, typer.Option(min=0.001, metavar="N", help="The largest body of a request.")] = 32,
    gallery: Annotated[Path | None, typer.Option(metavar="FILE", help="For faces: answer with its names.")] = None,
    engine: EngineOption = None,
    keep_unsure: Annotated[Path | None, typer.Option(metavar="DIR", help="Store the least sure inputs there.")] = None,
    keep_mib: Annotated[float, typer.Option(min=0.01, metavar="N", help="The most that those take.")] = 256,
) -> None:
    """Answer over HTTP, in TensorFlow Serving's protocol and on a page. New versions are loaded as they appear."""
    require_extra("serve", "convpipe serve")
    if not ServingFolder(folder).exports():
        folder = find_export(folder)  # a pretrained model; or else it names what is wrong
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        raise InputError(
            f"{host}:{port} cannot be used ({error.strerror}). Choose another --port or --host."
        ) from error
    import uvicorn

    from convpipe.components.server.app import Server
    from convpipe.components.server.unsure import UnsureInputs

    unsure = UnsureInputs(keep_unsure, int(keep_mib * 2**20)) if keep_unsure else None
    server = Server(folder, int(max_mib * 2**20), gallery, engine, unsure)
    listener.listen(2048)
    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
    progress.say(f"Serving version {server.repository.current.number} of '{server.repository.name}' at {address}")
    announced(server.repository.current.model)
    config = uvicorn.Config(server.app(), log_level="warning", ws="none", timeout_graceful_shutdown=30)
    uvicorn.Server(config).run([listener])
