from collections import Counter
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer
from PIL import Image

from convpipe.components.data.secrets import SECRETS, Secrets
from convpipe.components.errors import InputError
from convpipe.components.figures.drawing import with_caption
from convpipe.components.files import workspace_path
from convpipe.components.inference.drawings import Drawings
from convpipe.components.tasks.face.commands.gallery import editing, reading
from convpipe.components.tasks.face.commands.pair_file import score_pairs
from convpipe.components.tasks.face.commands.recogniser import Recogniser, exports_of
from convpipe.components.tasks.face.prediction import Match, in_words, with_faces
from convpipe.components.terminal.options import JsonOption, ModelArgument, WorkspaceOption
from convpipe.components.terminal.output import print_facts, print_json, print_rows
from convpipe.components.terminal.progress import counted, printable

READY = "pretrained:faces"

GalleryArgument = Annotated[Path, typer.Argument(metavar="GALLERY", help="A file.")]
NameArgument = Annotated[str, typer.Argument(metavar="NAME")]
PhotosArgument = Annotated[list[Path], typer.Argument(metavar="PHOTO...", help="Images, or folders of them.")]
Detector = Annotated[Path | None, typer.Option(metavar="MODEL", help="To find the faces in uncropped photos.")]
Aligner = Annotated[Path | None, typer.Option(metavar="MODEL", help="To turn and scale each face by its points.")]
Rate = Annotated[float | None, typer.Option(min=1e-6, max=0.1, metavar="RATE", help="Default: the model's.")]

faces = typer.Typer(help="Compare photos, and keep a gallery of people.", no_args_is_help=True, rich_markup_mode=None)


@faces.command()
def verify(
    model: ModelArgument,
    first: Annotated[Path, typer.Argument(metavar="A", dir_okay=False)],
    second: Annotated[Path, typer.Argument(metavar="B", dir_okay=False)],
    detector: Detector = None,
    landmarks: Aligner = None,
    false_accepts: Rate = None,
    as_json: JsonOption = False,
) -> None:
    """Say whether two photos show the same person."""
    recogniser = Recogniser(exports_of(model=model, detector=detector, landmarks=landmarks))
    a, b = (recogniser.the_face_in(next(recogniser.photos([path]))) for path in (first, second))
    similarity, threshold = float(a @ b), recogniser.threshold(1, false_accepts)
    result = {"same": similarity >= threshold, "similarity": similarity, "threshold": threshold}
    (print_json if as_json else print_facts)(result)


@faces.command()
def enroll(
    path: GalleryArgument,
    name: NameArgument,
    inputs: PhotosArgument,
    model: Annotated[
        Path | None, typer.Option("--model", metavar="MODEL", help=f"For a new gallery. Default: {READY}.")
    ] = None,
    detector: Detector = None,
    landmarks: Aligner = None,
    as_json: JsonOption = False,
) -> None:
    """Add photos of a person. One is enough, and nothing is trained."""
    model = model or (None if path.exists() else Path(READY))
    with editing(path, exports_of(model=model, detector=detector, landmarks=landmarks)) as gallery:
        name, recogniser = gallery.name_for(name), Recogniser(gallery.exports)
        for photo in recogniser.photos(inputs):
            gallery.enrol(name, recogniser.the_face_in(photo))
    result = {"name": name, "photos": gallery.names.count(name), "people": len(set(gallery.names))}
    (print_json if as_json else print_facts)(result)


@faces.command()
def identify(
    path: GalleryArgument,
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Images, folders of them, or videos.")],
    draw: Annotated[Path | None, typer.Option(metavar="DIR", help="Write each input with the names there.")] = None,
    false_accepts: Rate = None,
    as_json: JsonOption = False,
) -> None:
    """Name each face, one line each. A stranger is "not recognised"."""
    with reading(path) as gallery:
        if not gallery.names:
            raise InputError(f"{path}: nobody is enrolled. Use `convpipe faces enroll` first.")
        recogniser = Recogniser(gallery.exports)
    threshold, readable = recogniser.threshold(len(gallery.names), false_accepts), False
    with closing(Drawings(draw, inputs)) if draw else nullcontext() as drawings:
        for photo in recogniser.photos(inputs):
            values, error = photo.attempt()
            readable, found = readable or values is not None, [] if values is None else recogniser.faces(values)
            results = [
                gallery.match(face.embedding, threshold) | ({"box": face.box} if face.box else {}) for face in found
            ]
            for result in results or [{"error": error or "no face was found"}]:
                if as_json:
                    print_json(photo.origin | result)
                else:
                    print(printable(f"{photo.title}  {_in_words(result)}"))
            if drawings and values is not None:
                drawings.save(photo, _drawn(Image.fromarray(values), results))
    if not readable:
        raise InputError("No photo could be read. Check the paths and the files.")


@faces.command()
def remove(path: GalleryArgument, name: NameArgument) -> None:
    """Delete a person's embeddings."""
    with editing(path, {}) as gallery:
        gallery.remove(gallery.name_for(name))


@faces.command("list")
def list_people(path: GalleryArgument, as_json: JsonOption = False) -> None:
    """List who is enrolled."""
    with reading(path) as gallery:
        people = dict(sorted(Counter(gallery.names).items()))
    if as_json:
        print_json({"people": people})
    else:
        print_rows([[name, counted(count, "photo")] for name, count in people.items()])


@faces.command()
def crop(
    inputs: PhotosArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR")],
    detector: Detector = None,
    landmarks: Aligner = None,
) -> None:
    """Write each photo's face as the other commands cut it, to train on. Folders keep their layout."""
    if not (detector or landmarks):
        raise InputError("Give --detector, --landmarks or both.")
    drawings, recogniser = Drawings(output, inputs), Recogniser(exports_of(detector=detector, landmarks=landmarks))
    for photo in recogniser.photos(inputs):
        values, error = photo.attempt()
        found = [] if values is None else recogniser.crops(values)
        if len(found) == 1:
            drawings.save(photo, found[0].image)
        else:
            cause = error or f"it shows {len(found) or 'no'} faces"
            print(printable(f"{photo.origin['path']}  left out: {cause}"))
    drawings.close()


@faces.command()
def pairs(
    model: ModelArgument,
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="With one folder a person.")],
    file: Annotated[Path, typer.Argument(metavar="PAIRS", help="As LFW's pairs.txt.")],
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure the 10-fold accuracy on a file of pairs."""
    secrets = Secrets(workspace_path(workspace) / SECRETS)
    (print_json if as_json else print_facts)(score_pairs(Recogniser(exports_of(model=model)), folder, file, secrets))


def _in_words(result: dict[str, Any]) -> str:
    if "error" in result:
        return f"error: {result['error']}"
    place = " at [{:.0f}, {:.0f}, {:.0f}, {:.0f}]".format(*result["box"]) if "box" in result else ""
    return in_words(result) + place


def _drawn(photo: Image.Image, results: list[Match]) -> Image.Image:
    if results and "box" not in results[0]:
        return with_caption(photo, in_words(results[0]))
    return with_faces(photo, [result["box"] for result in results], results)
