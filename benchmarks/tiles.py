"""Compare the round trip of a tile around a face with that of the trainer's whole square."""

import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import typer

from benchmarks.common import OUTPUT_DIRECTORY, describe_hardware, print_header, print_row
from hfadb.jobs.check.round_trip import DISPLAY_SIZE, reconstruct_tile
from hfadb.jobs.check.views import View, list_views
from hfadb.metrics.effect import compute_dino_distance
from hfadb.models.device import resolve_device
from hfadb.models.faces import detect_faces
from hfadb.photo.read.loader import read_photo
from hfadb.photo.write.encode import write_image
from hfadb.photo.write.sheet import render_sheet
from hfadb.pixels.arrays import Pixels, get_shape

SIZE, CELL = 512, 8


def reconstruct_tile_and_square(rgb: Pixels, view: View) -> tuple[Pixels, Pixels, float]:
    """Return the tile after its own trip and after its square's, and the ratio of their times."""
    cell, spare_cells = CELL * (view.box[2] - view.box[0]) / view.side, (SIZE - view.side) // CELL
    before = int(min(min(view.box[:2]) // cell, spare_cells // 2))
    after = int(min(min(np.subtract(rgb.shape[1::-1], view.box[2:])) // cell, spare_cells - before))
    box = np.add(view.box, cell * np.array([-before, -before, after, after]))
    square = replace(view, box=tuple(box), side=view.side + CELL * (before + after))
    times, reconstructions = [time.process_time()], []
    for each in (view, square):
        reconstructions.append(reconstruct_tile(each.crop(rgb, posted=True), None, resolve_device(None)))
        times.append(time.process_time())
    inner = slice(CELL * before, CELL * before + view.side)
    return (
        reconstructions[0],
        reconstructions[1][inner, inner].copy(),
        (times[1] - times[0]) / (times[2] - times[1]),
    )


def main(original: Path, copies: list[Path]) -> None:
    print(describe_hardware())
    print_header(
        "Copy", "View", "Harm, tile", "Harm, whole square", "PSNR between them", "Time, tile to whole"
    )
    clean, rows = read_photo(original).rgb, {}
    for view in list_views(get_shape(clean), detect_faces(clean)[:1], SIZE, resolve_device(None)):
        clean_tile, clean_whole, _ = reconstruct_tile_and_square(clean, view)
        rows[view.name] = [clean_tile, clean_whole]
        for copy in copies:
            tile, whole, time_ratio = reconstruct_tile_and_square(read_photo(copy).rgb, view)
            print_row(
                copy,
                view.name,
                compute_dino_distance(tile, clean_tile),
                compute_dino_distance(whole, clean_whole),
                cv2.PSNR(tile, whole),
                time_ratio,
            )
            rows[view.name] += [tile, whole]
    write_image(
        OUTPUT_DIRECTORY / f"tiles-{original.stem}.png",
        render_sheet(rows, ["Tile", "Whole square"] * (1 + len(copies)), DISPLAY_SIZE),
    )


if __name__ == "__main__":
    typer.run(main)
