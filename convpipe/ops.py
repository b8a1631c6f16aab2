"""Pure operations, in NumPy and Pillow. Boxes are x0, y0, x1, y1."""

from components.ops.anchors import fit_anchors
from components.ops.boxes import box_iou, convert_boxes, non_max_suppression
from components.ops.images import decode as decode_image

__all__ = ["box_iou", "convert_boxes", "decode_image", "fit_anchors", "non_max_suppression"]
