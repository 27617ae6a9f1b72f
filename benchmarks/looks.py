"""Render each face before and after, at a phone's size and at twice that. PSNR misses halos and ripples."""

from pathlib import Path

import cv2
import numpy as np
import typer

from benchmarks.common import OUTPUT_DIRECTORY, print_header, print_row
from hfadb.attack.regions import compute_feature_mask, compute_skin_mask
from hfadb.jobs.protect.in_memory import protect_arrays
from hfadb.jobs.training.crops import crop_face
from hfadb.models.device import resolve_device
from hfadb.models.faces import detect_faces
from hfadb.photo.read.loader import read_photo
from hfadb.photo.write.encode import write_image
from hfadb.pixels.arrays import Pixels, get_shape, resize_array, scale_shape
from hfadb.pixels.tensors import to_array, to_tensor
from hfadb.progress import run_job
from hfadb.settings.options import Settings

PHONE_WIDTH, FACE_WIDTHS = 780, 1.6
"""A screen of 390 points, at two pixels each."""


def measure_face_rms(original: Pixels, copy: Pixels) -> list[float]:
    """Return the RMS change in levels on eyes and mouth, and on skin."""
    face, image = detect_faces(original)[0], to_tensor(original, resolve_device("cpu"))
    squared = np.square(copy.astype(np.float32) - original)
    inside = (
        to_array(region(face, image))[..., 0] == 1 for region in (compute_feature_mask, compute_skin_mask)
    )
    return [float(np.sqrt(squared[pixels].mean())) for pixels in inside]


def main(photos: list[Path], preset: str = "balanced", size: int = 512) -> None:
    """Write out/looks/<name>-1x.png and -2x.png, the original on the left."""
    print_header("Photo", "PSNR", "Levels on eyes and mouth", "Levels on the face")
    for path in photos:
        original = read_photo(path).rgb
        [copy] = run_job(protect_arrays([original], Settings(preset, size=size)))
        print_row(path.stem, cv2.PSNR(original, copy), *measure_face_rms(original, copy))
        for zoom in (1, 2):
            shape = scale_shape(get_shape(original), zoom * PHONE_WIDTH / original.shape[1])
            pair = np.hstack(
                [
                    crop_face(resize_array(rgb, shape), original, FACE_WIDTHS, path.name)
                    for rgb in (original, copy)
                ]
            )
            write_image(OUTPUT_DIRECTORY / "looks" / f"{path.stem}-{zoom}x.png", pair)


if __name__ == "__main__":
    typer.run(main)
