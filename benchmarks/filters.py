"""Canny's speed beside scikit-image's and OpenCV's, its memory on 24 megapixels, and two filters on three noises.

pip install opencv-python-headless; python benchmarks/filters.py GREY_PHOTOS
"""

import sys
import timeit
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import skimage.feature
from measure import convpipe
from PIL import Image

from convpipe.components.transforms.noise import GaussianNoise, ImpulseNoise, SaltAndPepper

photos = [Image.open(path).convert("L") for path in sorted(Path(sys.argv[1]).glob("*.[pj][np]g"))]
with TemporaryDirectory() as folder:  # before this process grows, since a child starts with its parent's peak
    large = Image.merge("RGB", [photo.resize((1500, 1000)) for photo in photos[:3]])
    Image.fromarray(np.tile(large, (4, 4, 1))).save(f"{folder}/large.jpg")
    measured = convpipe("filter", "median,canny", f"{folder}/large.jpg", "-o", f"{folder}/out")
    print(f"24 megapixels through the median and Canny: {measured.peak_gib:.2f} GiB, {measured.seconds:.1f} s")

from convpipe import filters  # noqa: E402

tiles = [np.asarray(photo.resize((480, 360))) for photo in photos]
frame = np.block([[tiles[(4 * row + column) % len(tiles)] for column in range(4)] for row in range(3)])
calls = {
    "convpipe": lambda: np.asarray(filters.canny(frame, 1, 40, 80)),
    "scikit-image": lambda: skimage.feature.canny(frame, 1, 40, 80),
    "OpenCV": lambda: cv2.Canny(cv2.GaussianBlur(frame, (7, 7), 1), 40, 80, L2gradient=True),
}
for name, call in calls.items():
    print(f"Canny on 1920x1080, {name}: {np.median(timeit.repeat(call, number=1, repeat=21)) * 1000:.1f} ms")

generator, extremes = np.random.default_rng(0), np.array([[0.0], [255.0]])
cures = {
    "none": lambda image: image,
    "Gaussian, sigma 1": filters.gaussian_blur,
    "median, 3x3": filters.median,
    "median, 5x5": lambda image: filters.median(image, 5),
}
for noise in (GaussianNoise(sigma=25 / 255), SaltAndPepper(amount=0.1), ImpulseNoise(amount=0.1)):
    clean = [np.asarray(photo, np.float32)[..., None] for photo in photos]
    pairs = [(noise.values(one, extremes, generator).clip(0, 255), one) for one in clean]
    for name, cure in cures.items():
        cured = [(cure(noisy), one) for noisy, one in pairs]
        psnr, ssim = (np.mean([measure(*pair) for pair in cured]) for measure in (filters.psnr, filters.ssim))
        print(f"{noise!r}, {name}: PSNR {psnr:.1f}, SSIM {ssim:.3f}")
