"""The miniature's showdown: its time, how well it learns, and the page's example."""

import statistics
import tempfile
from contextlib import chdir
from pathlib import Path
from time import process_time

import typer

import hfadb
from benchmarks.common import OUTPUT_DIRECTORY, describe_hardware, print_header, print_row
from benchmarks.cpu_time import measure_plain_gradient
from benchmarks.examples import ASSETS, write_example_report
from hfadb.jobs.showdown.prepare import prepare_showdown
from hfadb.jobs.training.attacker import Attacker
from hfadb.metrics.generated import score_rows
from hfadb.photo.write.encode import write_image
from hfadb.photo.write.sheet import render_sheet
from hfadb.progress import run_job
from hfadb.settings.options import Settings
from hfadb.settings.recipes import MINI
from hfadb.settings.strength import MAX_STRENGTH

TARGET_GRADIENTS = 12
app = typer.Typer(help=__doc__)


@app.command("time")
def measure_time(person: Path, preset: str = "strong") -> None:
    """Time three rows on a directory of four photos, against a plain 512 px encoder gradient."""
    print(describe_hardware())
    with tempfile.TemporaryDirectory() as out:
        print(hfadb.showdown(person, out, preset=preset, purifier="bilateral", device="cpu").verdict)
    seconds, gradient_seconds = process_time(), measure_plain_gradient()
    print_header("CPU seconds of one plain gradient", "Of the showdown", "In gradients", "Target")
    print_row(
        f"{gradient_seconds:.1f}", round(seconds), f"{seconds / gradient_seconds:.1f}", TARGET_GRADIENTS
    )


@app.command("learning")
def measure_learning(people: list[Path], seed: int = 0) -> None:
    """Score the clean row for each directory of one person's photos, and write out/clean-rows.png."""
    print(describe_hardware())
    names = ["Recognised (dlib ResNet)", "Identity (dlib ResNet)", "Similarity (DINOv2)"]
    print_header("Person", *names)
    table, sheet_rows = [], {}
    for person in people:
        inputs = run_job(prepare_showdown(person, OUTPUT_DIRECTORY, Settings(model=MINI, seed=seed)))
        attacker = Attacker(inputs.settings, inputs.finetune, inputs.prompts)
        images = run_job(attacker.finetune_and_sample("", inputs.clean))
        values = {score.name: score.value or 0.0 for score in score_rows([images], inputs.clean)[0]}
        table.append([values[name] for name in names])
        sheet_rows[person.name] = [inputs.clean[0], *images]
        print_row(person.name, *table[-1])
    print_row("mean", *map(statistics.fmean, zip(*table, strict=True)))
    sheet = render_sheet(sheet_rows, ["Trained on", "Generated"], inputs.settings.size)
    write_image(OUTPUT_DIRECTORY / "clean-rows.png", sheet)


@app.command("example")
def write_example(strength: float = MAX_STRENGTH, steps: int = 72, purifier: str = "bilateral") -> None:
    """Write assets/showdown/ from the Hopper photo."""
    with chdir(ASSETS / "showdown"):
        report = hfadb.showdown(
            ASSETS / "hopper.jpg", ".", model=MINI, strength=strength, steps=steps, purifier=purifier
        )
        write_example_report(report, report.rows)
    print(report.verdict)


if __name__ == "__main__":
    app()
