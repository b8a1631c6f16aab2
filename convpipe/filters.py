"""Classical filters. Importing this imports TensorFlow.

An image is a path, a Pillow image, or an array or tensor of [H, W], [H, W, C] or [batch, H, W, C]. Results are tensors
with the same axes, in the image's own units, and nothing is clipped.
"""

from convpipe.components.runtime.startup import start_tensorflow

start_tensorflow()

from convpipe.components.models import custom  # noqa: E402
from convpipe.components.ops.filters import edges, kernels, linear, quality, smoothing  # noqa: E402
from convpipe.components.ops.filters.any_image import on_any_image  # noqa: E402

KERNELS, gaussian_kernel, texture_bank = kernels.KERNELS, kernels.gaussian, kernels.texture_bank
filter_layer = custom.filter_layer
correlate, convolve = on_any_image(linear.correlate), on_any_image(linear.convolve)
correlate_separable, pad = on_any_image(linear.correlate_separable), on_any_image(linear.pad)
shift, median = on_any_image(smoothing.shift), on_any_image(smoothing.median)
box_blur, gaussian_blur = on_any_image(smoothing.box_blur), on_any_image(smoothing.gaussian_blur)
sharpen, unsharp_mask = on_any_image(smoothing.sharpen), on_any_image(smoothing.unsharp_mask)
gradients, canny = on_any_image(edges.gradients), on_any_image(edges.canny)
gradient_magnitude, gradient_direction = on_any_image(edges.gradient_magnitude), on_any_image(edges.gradient_direction)
psnr, ssim = on_any_image(quality.psnr, 2), on_any_image(quality.ssim, 2)
