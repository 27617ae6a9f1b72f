"""The strength setting: its range, the preset at each value, and the effect to expect."""

from dataclasses import is_dataclass, replace
from typing import Any

from hfadb.settings.attack import Preset
from hfadb.settings.presets import BALANCED, PRESETS, STRONG

MIN_STRENGTH, _MAX_BALANCED_STRENGTH, MAX_STRENGTH = 4, 7, 14
PRESET_STRENGTHS = {"balanced": BALANCED.rms, "strong": STRONG.rms}
NAMED_STRENGTHS = {"faint": MIN_STRENGTH, **PRESET_STRENGTHS}
"""In ascending order. The first is no preset."""

_LOOKS = {
    MIN_STRENGTH: "Fine lines show on skin when you zoom in.",
    6: "Fine lines show on skin, and are plain to see when you zoom in.",
    7: "Lines and patches show on skin.",
    8: "Lines and patches on the face are plain to see.",
    10: "Lines and patches on the face are plain to see, and a faint texture covers the rest of the photo.",
    12: "A coarse texture covers the whole photo.",
}
_MEASURED = {
    MIN_STRENGTH: "a trainer got nearly the same face",
    BALANCED.rms: "a trainer got a lined and patched face, which was still recognised",
    STRONG.rms: "a trainer got a badly spoiled face, which was often still recognised",
}
"""From `benchmarks.real_sizes` and from training on the copies."""


def get_preset_name(strength: float) -> str:
    """Return the preset whose schedule `strength` uses."""
    return "balanced" if strength <= _MAX_BALANCED_STRENGTH else "strong"


def interpolate_preset(strength: float) -> Preset:
    """Return the preset at `strength`. Past the balanced range, each amount moves linearly to `strong`'s."""
    preset = PRESETS[get_preset_name(strength)]
    if _MAX_BALANCED_STRENGTH < strength < STRONG.rms:
        fraction = (strength - _MAX_BALANCED_STRENGTH) / (STRONG.rms - _MAX_BALANCED_STRENGTH)
        preset = _interpolate(PRESETS["balanced"], preset, fraction)
    return replace(preset, budget=replace(preset.budget, rms=strength))  # type: ignore[arg-type]


def _interpolate(start: Any, end: Any, fraction: float) -> Any:
    """Interpolate every number in two records. Any other value, and a step count, is that of `end`."""
    if start == end:
        return end
    if is_dataclass(end) and not isinstance(end, type):
        names = vars(end).keys() - {"steps"}
        return replace(
            end, **{name: _interpolate(vars(start)[name], vars(end)[name], fraction) for name in names}
        )
    return start + fraction * (end - start) if isinstance(end, int | float) else end


def describe_strength(strength: float) -> str:
    """Describe how a strength looks, and the effect of the nearest tested strength at or below it."""
    measured = max(level for level in _MEASURED if level <= strength)
    looks = _LOOKS[max(level for level in _LOOKS if level <= strength)]
    excess = f" This is {strength / measured - 1:.0%} more noise than that." if strength > measured else ""
    return f"{looks} In a test at strength {measured:g}, {_MEASURED[measured]}.{excess}"
