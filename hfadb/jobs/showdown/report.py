"""A showdown's last stage, on the CPU: score the rows, and write the report and its figure."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from hfadb.jobs.showdown.prepare import RESULT_PATTERNS
from hfadb.jobs.showdown.train import Row, TrainedRows
from hfadb.jobs.training.crops import read_rgb
from hfadb.jobs.training.results import ResultPath, format_details, list_result_files, render_text_block
from hfadb.metrics.answers import compute_answers
from hfadb.metrics.generated import Rows, score_artifacts, score_rows
from hfadb.metrics.verdict import Verdict, compute_verdict
from hfadb.models.registry import STABLE_DIFFUSION
from hfadb.photo.write.encode import write_image, write_json
from hfadb.photo.write.sheet import render_sheet
from hfadb.pixels.arrays import Pixels
from hfadb.progress import Job, Progress
from hfadb.settings.options import SUBJECTS, Settings
from hfadb.settings.recipes import Finetune

_ROW_LABELS = {
    "clean": "Clean photos",
    "protected": "Protected photos",
    "purified": "Then cleaned",
}
_MAX_GENERATIONS, _MAX_TILE_SIZE = 8, 256
_VERDICT_FONT_SIZE, _FONT_SIZE, _MARGIN = 22, 15, 4


@dataclass(frozen=True)
class ShowdownReport:
    verdict: Verdict
    caveat: str
    """The model's limitations. Show it with every result."""
    rows: list[Row]
    own_copies: bool
    """Whether it trained on the caller's copies. Otherwise it demonstrates the method, and tests no file."""
    details: dict[str, str]
    """The settings in plain words, by label."""
    protection: str
    """The preset and the engine."""
    purifier: str | None
    prompts: list[str]
    settings: Settings
    finetune: Finetune
    model: str
    hardware: str
    notes: list[str]
    picture: ResultPath
    """showdown.png."""

    def list_footnotes(self) -> list[str]:
        """List why any score is unavailable, then the settings, the notes and the caveat."""
        reasons = dict.fromkeys(score.reason for row in self.rows for score in row.scores if score.reason)
        details = format_details(self.details | {"Protection": self.protection})
        return [*(f"Unavailable: {reason}" for reason in reasons), details, *self.notes, self.caveat]

    def list_score_rows(self) -> list[list[str]]:
        """List each score that has a value in any row: its name, then its value in each row."""
        columns = zip(*(row.scores for row in self.rows), strict=True)
        available = [scores for scores in columns if any(score.value is not None for score in scores)]
        return [[scores[0].name, *map(str, scores)] for scores in available]

    def list_files(self) -> list[Path]:
        return list_result_files(self.picture.parent, RESULT_PATTERNS)


def score_showdown(trained: TrainedRows) -> Job[ShowdownReport]:
    """Score the rows against the clean photos, and write report.json and showdown.png."""
    inputs, settings = trained.inputs, trained.inputs.settings
    yield Progress("Scoring the rows")
    rows, verdict = judge_rows(
        trained.rows, trained.generations, inputs.clean, settings, trained.purified_clean
    )
    report = ShowdownReport(
        verdict=verdict,
        caveat=settings.profile.caveat,
        rows=rows,
        own_copies=bool(inputs.own_copies),
        details=trained.details,
        protection=trained.protection,
        purifier=inputs.purifier,
        prompts=inputs.prompts,
        settings=settings,
        finetune=inputs.finetune,
        model=str(STABLE_DIFFUSION.with_source(settings.model)),
        hardware=trained.hardware,
        notes=inputs.notes,
        picture=inputs.out / "showdown.png",
    )
    write_showdown(report)
    return report


def judge_rows(
    rows: Sequence[Row],
    generations: Rows,
    photos: Sequence[Pixels],
    settings: Settings,
    purified_photos: Sequence[Pixels] = (),
) -> tuple[list[Row], Verdict]:
    """Add scores and answers to `rows`. The clean row, which is first, is compared with the `photos`."""
    has_face, generation_count = SUBJECTS[settings.subject].has_face, len(generations[0])
    scores = score_rows(generations, photos, has_face)
    photo_scores = [score_artifacts(each) for each in (photos, purified_photos) if has_face and each]
    values = [score.value for score in photo_scores if score.value is not None]
    purifier_rise = values[-1] - values[0] if values else 0
    scored: list[Row] = []
    for row, row_scores in zip(rows, scores, strict=True):
        baseline = scores[0] if scored else photo_scores[:1]
        rise = purifier_rise * (row.name == "purified")
        answers = compute_answers(row_scores, baseline, generation_count, rise)
        scored.append(replace(row, scores=row_scores, answers=answers))
    defended_answers = [row.answers for row in scored[1:]]
    return scored, compute_verdict(
        {row.name: row.scores for row in scored}, generation_count, defended_answers
    )


def write_showdown(report: ShowdownReport) -> None:
    write_image(report.picture, _render_figure(report))
    write_json(report.picture.with_name("report.json"), asdict(report))


def _render_figure(report: ShowdownReport) -> Pixels:
    """Render each row's first training square beside its generations, above the verdict and the settings."""
    rows = {
        _format_row_label(row): [*map(read_rgb, [row.photos[0], *row.pictures[:_MAX_GENERATIONS]])]
        for row in report.rows
    }
    titles = ["Trained on", "What the fine-tuned model draws"]
    grid = render_sheet(rows, titles, min(report.settings.size, _MAX_TILE_SIZE))
    verdict, width = report.verdict, grid.shape[1]
    headline = [f"{verdict.answers} Verdict: {verdict.outcome}."]
    body = [verdict.advice, verdict.reason, format_details(report.details), *report.notes, report.caveat]
    blocks = [
        render_text_block(text, width, font_size, _MARGIN)
        for text, font_size in [(headline, _VERDICT_FONT_SIZE), (body, _FONT_SIZE)]
    ]
    return np.vstack([grid, *blocks])


def _format_row_label(row: Row) -> str:
    recognised, spoiled = row.answers.recognised, row.answers.spoiled
    return f"{_ROW_LABELS[row.name]}\n\nRecognised?\n   {recognised}\nVisibly spoiled?\n   {spoiled}"
