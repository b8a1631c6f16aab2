"""Images."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from convpipe.components.data.examples import Record
from convpipe.components.data.storage.packs import Packs
from convpipe.components.errors import InputError
from convpipe.components.figures.values import with_heat
from convpipe.components.modalities.base import Loader, Modality
from convpipe.components.ops import images, video
from convpipe.components.ops.canvas import PADDING, Canvas
from convpipe.components.ops.pixels import Decoding, Levels, fit_levels
from convpipe.components.transforms.base import Sample, Transform, View

if TYPE_CHECKING:
    import tensorflow as tf

    from convpipe.components.modalities.base import Endpoint, Predict

PREVIEW_SIDE = 256
SMALL = 2**17  # pixels, up to which resizing in floats costs next to nothing


def decoding_for(records: Sequence[Record], earlier: Levels | None = None) -> Decoding:
    return Decoding(levels=fit_levels([record.levels for record in records if record.levels], earlier))


class Images(Modality):
    name, suffixes, dtype = "image", images.SUFFIXES, np.uint8
    axes = ("height", "width")

    @cached_property
    def canvas(self) -> Canvas:
        return Canvas(self.size[0], self.size[1], self.letterbox)

    @classmethod
    def for_previews(cls, records: Sequence[Record], letterbox: bool) -> Modality:
        shape = np.median([(one.height, one.width) for one in records], axis=0)
        return cls(
            tuple(np.ceil(shape * PREVIEW_SIDE / shape.max()).astype(int).tolist()), 3, letterbox, decoding_for(records)
        )

    @classmethod
    def measures(cls, records: Sequence[Record], packs: Packs) -> dict[str, np.ndarray]:
        sketches, sizes = packs.sketches(records), np.array([(one.height, one.width) for one in records])
        return {
            "long side": sizes.max(axis=1),
            "brightness": sketches.mean(axis=1).round(),
            "contrast": sketches.std(axis=1),
            "width to height": sizes[:, 1] / sizes[:, 0],
        }

    def decode(self, data: bytes) -> np.ndarray:
        return np.asarray(images.decode_with_facts(data, None, self.decoding, strict=True).image)

    def as_file(self, content: np.ndarray | bytes) -> tuple[bytes, str]:
        data = content if isinstance(content, bytes) else images.encode(Image.fromarray(content))
        return data, f".{Image.open(io.BytesIO(data), formats=images.FORMATS).format}".lower()

    def original(self, packs: Packs, record: Record) -> np.ndarray:
        # One that turns blank still counts in the figures.
        return np.asarray(images.decode(packs.original(record), None, self.decoding))

    def open(self, path: Path) -> Iterator[tuple[dict[str, Any], Loader]]:
        if path.suffix.lower() in video.SUFFIXES:
            for number, (time, frame) in enumerate(video.frames(path)):
                yield {"frame": number, "time": round(time, 3)}, partial(np.asarray, frame)
        else:
            yield {}, partial(images.read_file, path)

    def accept(self, given: Any) -> list[np.ndarray]:
        if isinstance(given, Image.Image):
            return [np.asarray(images.upright_rgb(given, self.decoding, strict=True)[0])]
        if given.ndim == 4:
            return [pixels for one in given for pixels in self.accept(one)]
        is_picture = given.size and (given.ndim == 2 or (given.ndim == 3 and given.shape[2] in (1, 3, 4)))
        if given.dtype != np.uint8 or not is_picture:
            raise InputError(
                f"Expected a uint8 array of [height, width] or [height, width, 3] in RGB order, "
                f"but got {given.dtype} {list(given.shape)}."
            )
        return self.accept(Image.fromarray(given[..., 0] if given.shape[2:] == (1,) else given))

    def stored(self, packs: Packs, record: Record) -> np.ndarray:
        height, width = self.canvas.extent(record.height, record.width)
        return images.resize(packs.image(record, height, width, self.decoding), height, width)

    def extent(self, height: int, width: int) -> tuple[int, int]:
        """The height and width that an image is resized to."""
        return self.canvas.extent(height, width)

    def resized(self, values: np.ndarray) -> np.ndarray:
        size, planes = self.extent(*values.shape[:2])[::-1], Image.fromarray(values).split()
        return self.canvas.pad(
            np.dstack([np.asarray(plane.convert("F").resize(size, Image.Resampling.BILINEAR)) for plane in planes])
        )

    def canvas_of(self, values: Any, size: tuple[int, int] | None = None) -> np.ndarray:
        """`size` is the original's, if the image was decoded smaller."""
        image = self.picture(values)
        if image.width * image.height <= SMALL and size in (None, image.size[::-1]):
            return self.resized(np.asarray(image))
        extent = self.extent(*(size or image.size[::-1]))
        return self.canvas.pad(images.resize(image, *extent))

    def canvas_of_file(self, data: bytes, reduce: bool) -> tuple[np.ndarray, tuple[int, ...]]:
        least = round(images.DETAIL * (min if self.letterbox else max)(self.size)) if reduce else None
        decoded = images.decode_with_facts(data, least, self.decoding, strict=True)
        size = decoded.height, decoded.width
        return self.canvas_of(decoded.image, size), size

    def on_canvas(self, stored: np.ndarray) -> np.ndarray:
        return self.canvas.pad(stored)

    def augment(
        self,
        sample: Sample,
        augmentations: Sequence[Transform],
        generator: np.random.Generator,
        another: Callable[[], Sample],
        progress: float = 0,
    ) -> View:
        from convpipe.components.transforms.apply import augment  # OpenCV, which prediction does without

        return augment(sample, augmentations, self.canvas, generator, another, progress)

    def picture(self, values: Any, heat: np.ndarray | None = None) -> Image.Image:
        image = values if isinstance(values, Image.Image) else Image.fromarray(values)
        return image if heat is None else with_heat(image, heat)

    def input_spec(self) -> tf.TensorSpec:
        import tensorflow as tf

        return tf.TensorSpec([None, None, None, 3], tf.uint8, "images")

    def fit(self, batch: tf.Tensor) -> tf.Tensor:
        import tensorflow as tf

        height, width = self.canvas.extent(tf.shape(batch)[1], tf.shape(batch)[2])
        resized = tf.image.resize(batch, [height, width], antialias=True)  # Pillow's BILINEAR
        margins = [[0, 0], [0, self.canvas.height - height], [0, self.canvas.width - width], [0, 0]]
        return tf.ensure_shape(tf.pad(resized, margins, constant_values=PADDING), [None, *self.shape])

    def endpoints(self, fit: Callable[[tf.Tensor], tf.Tensor], predict: Predict) -> dict[str, Endpoint]:
        import tensorflow as tf

        def from_pixels(images: tf.Tensor) -> dict[str, tf.Tensor]:
            shape = tf.shape(images)
            return predict(fit(images), tf.tile(shape[None, 1:3], [shape[0], 1]), lambda number: images[number])

        def prepare(data: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            image = self._graph_decode(data)
            return fit(image[None])[0], tf.shape(image)[:2]

        def from_bytes(image_bytes: tf.Tensor) -> dict[str, tf.Tensor]:
            signature = tf.TensorSpec(self.shape), tf.TensorSpec([2], tf.int32)
            canvases, sizes = tf.map_fn(prepare, image_bytes, fn_output_signature=signature, parallel_iterations=4)
            return predict(canvases, sizes, lambda number: self._graph_decode(image_bytes[number]))

        return {
            "serving_default": (from_bytes, tf.TensorSpec([None], tf.string, "image_bytes")),
            "serving_pixels": (from_pixels, self.input_spec()),
        }

    def request(self, data: bytes) -> tuple[np.ndarray | None, dict[str, Any]]:
        import tensorflow as tf

        picture = np.asarray(images.decode(data, None, self.decoding))
        try:
            pixels = self._graph_decode(data).numpy()
        except tf.errors.InvalidArgumentError:  # one that the graph refuses
            data, pixels = images.encode(Image.fromarray(picture)), picture
        # The decoders round CMYK differently, so they are compared apart from the network.
        alike = (
            pixels.shape == picture.shape and (np.maximum(pixels, picture) - np.minimum(pixels, picture)).mean() <= 1
        )
        return pixels if alike else None, {"image_bytes": tf.constant([data])}

    @cached_property
    def _graph_decode(self) -> Any:
        import tensorflow as tf

        from convpipe.components.ops import graph_decoding

        decode = partial(graph_decoding.decode, decoding=self.decoding)
        return tf.function(decode, input_signature=[tf.TensorSpec([], tf.string)], autograph=False)
