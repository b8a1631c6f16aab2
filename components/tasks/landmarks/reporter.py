"""The report's tables and pictures for landmarks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from convpipe.components.data.examples import Example, image_sizes
from convpipe.components.data.storage.packs import Packs
from convpipe.components.figures import charts
from convpipe.components.figures.blocks import Block, PictureGrid, picture
from convpipe.components.figures.drawing import with_points
from convpipe.components.metrics.values import Metrics
from convpipe.components.tasks.base.class_table import class_table
from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.base.reporter import Reporter, Suspect
from convpipe.components.tasks.landmarks.evaluator import NEAR, LandmarkEvaluator, point_errors
from convpipe.components.tasks.landmarks.layout import mean_shape, places_of
from convpipe.components.tasks.landmarks.prediction import Keypoints

SHOWN, SIDE = 8, 400


class LandmarkReporter(Reporter[Keypoints]):
    finds_suspects = True

    def baselines(self, training: Sequence[Example], eval_set: EvalSet[Keypoints]) -> dict[str, Metrics]:
        shapes = mean_shape(training, eval_set.classes) * image_sizes(eval_set.examples)[:, None, ::-1]
        predictions = [Keypoints(points, 1) for points in shapes]
        return {"always the mean shape": LandmarkEvaluator().measure(replace(eval_set, predictions=predictions))}

    def suspects(self, eval_set: EvalSet[Keypoints]) -> list[Suspect]:
        each = point_errors(eval_set).mean(axis=1)
        far = np.flatnonzero(each.filled(0) > max(NEAR, 3 * np.ma.median(each))).tolist()
        return [
            Suspect(
                each[n],
                eval_set.examples[n],
                f"the model's points are far off (nme {each[n]:.2f})",
                eval_set.predictions[n].to_labels(eval_set.classes),
            )
            for n in far
        ]

    def explain(self, eval_set: EvalSet[Keypoints], packs: Packs) -> list[Block]:
        errors = point_errors(eval_set)
        each = errors.mean(axis=1)
        order = np.ma.argsort(each)[: each.count()]
        limits = np.linspace(0, max(0.1, np.quantile(each.compressed(), 0.95)), 100)
        series = {"images": each.compressed(), "single points": errors.compressed()}
        shares = {
            name: (limits, np.searchsorted(np.sort(own), limits, "right") / len(own)) for name, own in series.items()
        }
        curve = charts.lines(shares, "normalised error", "share within it")
        pck = LandmarkEvaluator().by_class(eval_set)["pck"]
        columns = errors.count(axis=0).tolist(), errors.mean(axis=0).tolist(), map(pck.get, eval_set.classes)
        rows = zip(eval_set.classes, *columns, strict=True)
        worst = order[::-1][errors.filled(0).max(axis=1)[order[::-1]] > NEAR]

        def gallery(title: str, numbers: np.ndarray) -> PictureGrid:
            pictures = []
            for number in numbers:
                example = eval_set.examples[number]
                image, scale = (
                    packs.thumbnail(example.record, SIDE),
                    SIDE / max(example.record.width, example.record.height),
                )
                image = image.resize(
                    (max(1, round(example.record.width * scale)), max(1, round(example.record.height * scale)))
                )
                image = with_points(image, places_of(example, eval_set.classes) * scale, "#00e060")
                image = with_points(image, eval_set.predictions[number].points * scale, "#ff2020")
                pictures.append(picture(image, f"nme {each[number]:.3f}\n{example.name}"))
            caption = "The labels are green, the model's points red." if pictures else "No point is far off."
            return PictureGrid(title, pictures, caption, 250)

        return [
            PictureGrid("Error curve", [curve], width=charts.WIDTH),
            class_table(["point", "labels", "nme", "pck"], rows, pck, ""),
            gallery("Typical images", order[max(0, len(order) // 2 - SHOWN // 4) :][: SHOWN // 2]),
            gallery("Worst images", worst[:SHOWN]),
        ]
