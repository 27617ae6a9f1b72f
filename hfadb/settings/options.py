"""Frozen settings and their limits. All budgets are in levels, out of 255."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from hfadb.errors import SettingsError, require_in_range, require_integer, require_one_of
from hfadb.settings.attack import Budget, Preset
from hfadb.settings.presets import PAPER, PRESETS
from hfadb.settings.recipes import Profile, drop_none_values, get_profile
from hfadb.settings.strength import (
    MAX_STRENGTH,
    MIN_STRENGTH,
    PRESET_STRENGTHS,
    get_preset_name,
    interpolate_preset,
)

ENGINES = ("auto", "aspl", "encoder")


@dataclass(frozen=True)
class Subject:
    prompt: str
    class_prompt: str
    has_face: bool


SUBJECTS = {
    "person": Subject("a photo of sks person", "a photo of person", has_face=True),
    "style": Subject("a painting in sks style", "a painting", has_face=False),
}


@dataclass(frozen=True)
class Settings:
    """How to protect. The command line's options have the same names."""

    preset: str = "balanced"
    engine: str = "auto"
    steps: int | None = None
    size: int = None  # type: ignore[assignment]
    """The trainer's resolution in pixels. It defaults to the model's own."""
    seed: int = 0
    model: str | None = None
    device: str | None = None
    area: float | None = None
    edge_budget: float | None = None
    base_budget: float | None = None
    subject: str = "person"
    strength: float | None = None
    """If given, it selects the preset and sets its budget."""
    vae: Sequence[str] = ()
    """Hub IDs or directories of further VAEs, or of pipelines that hold one. Stored as a tuple."""

    def __post_init__(self) -> None:
        if self.size is None:
            object.__setattr__(self, "size", self.profile.size)
        sources = [self.vae] if isinstance(self.vae, str | os.PathLike) else self.vae or ()
        object.__setattr__(self, "vae", tuple(dict.fromkeys(map(os.fspath, sources))))
        require_one_of("preset", self.preset, PRESETS)
        require_one_of("engine", self.engine, ENGINES)
        require_one_of("subject", self.subject, SUBJECTS)
        require_integer("steps", self.steps, 1, 100_000)
        require_integer("size", self.size, 32, 1024)
        require_integer("seed", self.seed, 0, 2**31 - 1)
        require_in_range("area", self.area, 0, 1)
        require_in_range("edge_budget", self.edge_budget, 1, 255)
        require_in_range("base_budget", self.base_budget, 0, 255)
        if self.size % 8:
            raise SettingsError(f"size must be a multiple of 8, got {self.size}")
        if self.strength is not None:
            self._apply_strength(self.strength)
        if self._get_mask_overrides():
            if self.preset != "paper":
                raise SettingsError(
                    f"area, edge_budget and base_budget require the paper preset, got {self.preset!r}"
                )
            budget = replace(PAPER, **self._get_mask_overrides())
            if budget.edge < budget.base:
                raise SettingsError(
                    f"edge_budget must be at least base_budget ({budget.base}), got {budget.edge}"
                )

    def _apply_strength(self, strength: float) -> None:
        require_in_range("strength", strength, MIN_STRENGTH, MAX_STRENGTH)
        preset = get_preset_name(strength)
        if self.preset not in (Settings.preset, preset):
            raise SettingsError(f"give a preset or a strength, not both; got {self.preset!r} and {strength}")
        object.__setattr__(self, "preset", preset)
        object.__setattr__(
            self, "strength", None if strength == PRESET_STRENGTHS[preset] else float(strength)
        )

    @property
    def profile(self) -> Profile:
        return get_profile(self.model)

    @property
    def level(self) -> float | None:
        """The strength, given or the preset's own. None for a published method, which has no strength."""
        return self.strength or PRESET_STRENGTHS.get(self.preset)

    def _get_mask_overrides(self) -> dict[str, Any]:
        return drop_none_values(area=self.area, edge=self.edge_budget, base=self.base_budget)

    @property
    def recipe(self) -> Preset:
        """The preset, with the options that change it."""
        preset = PRESETS[self.preset] if self.strength is None else interpolate_preset(self.strength)
        return replace(
            preset,
            budget=replace(preset.budget, **self._get_mask_overrides()),
            encoder=preset.encoder.with_steps(self.steps),
            aspl=preset.aspl.with_steps(self.steps),
            background=preset.background and preset.background.with_steps(self.steps),
        )

    @property
    def targets_faces(self) -> bool:
        """Whether faces get patches of their own, so that they can be listed, skipped and added."""
        return PRESETS[self.preset].patches.targets_faces and SUBJECTS[self.subject].has_face

    @property
    def budget(self) -> Budget:
        return self.recipe.budget


DEFAULT_CHECK_PURIFIERS = ("bilateral", "jpeg", "blur", "rescale", "crop")
"""The purifiers that Check applies by default."""
DEFENCES = ("none", "adb", "paper", "balanced", "strong")
PAPER_PURIFIERS = ("none", "bilateral", "diffpure")
