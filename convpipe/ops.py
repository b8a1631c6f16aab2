"""Pure operations, in NumPy and Pillow. Boxes are x0, y0, x1, y1."""

from convpipe.components.ops.anchors import fit_anchors
from convpipe.components.ops.boxes import box_iou, convert_boxes, non_max_suppression
from convpipe.components.ops.images import decode as decode_image

__all__ = ["box_iou", "convert_boxes", "decode_image", "fit_anchors", "non_max_suppression"]
