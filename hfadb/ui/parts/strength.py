"""The strength slider, with the measured effect and an example image of each value."""

import json
from dataclasses import replace

import gradio as gr
from gradio.components import Component
from markupsafe import Markup

from hfadb.jobs.protect.engines import describe_target_models
from hfadb.server.host import Host
from hfadb.settings.options import Settings
from hfadb.settings.strength import (
    MAX_STRENGTH,
    MIN_STRENGTH,
    NAMED_STRENGTHS,
    PRESET_STRENGTHS,
    describe_strength,
)
from hfadb.ui.parts.controls import add_html
from hfadb.ui.parts.markup import ASSETS, render_template, ui

METHOD_TITLES = {"": "hfadb's", "paper": "The paper's", "adb": "Anti-DreamBooth's"}
"""Keyed by published preset. The empty key stands for the presets that the slider selects."""
_PUBLISHED_DESCRIPTIONS = {
    "paper": "The paper's noise, for comparison: strong on a few edges, which leaves coloured specks.",
    "adb": "Anti-DreamBooth's noise, for comparison: faint, and the same everywhere.",
}


def add_strength_slider(host: Host, defaults: Settings, with_example: bool) -> dict[str, Component]:
    """Add the slider, set to the strength of `defaults`. The caller renders the returned `preset` radio."""
    default_strength = round(defaults.level or PRESET_STRENGTHS[Settings.preset])
    stops = " ".join(f"{name.capitalize()} is {strength:g}." for name, strength in NAMED_STRENGTHS.items())
    slider = gr.Slider(
        MIN_STRENGTH, MAX_STRENGTH, default_strength, step=1, label="Strength", info=stops, buttons=[]
    )
    effects = {name: ui.render_notice(text, kind="lead") for name, text in _PUBLISHED_DESCRIPTIONS.items()}
    for strength in range(MIN_STRENGTH, MAX_STRENGTH + 1):
        effects[str(strength)] = _render_effect(host, strength, with_example)
    effect = add_html(effects[str(default_strength)])
    preset = gr.Radio(
        [(title, name) for name, title in METHOD_TITLES.items()],
        value="",
        label="Where the noise goes",
        info="The other two are published methods, for comparison. They have no strength to turn.",
        elem_classes="method",
        render=False,
    )
    select_effect = f"(strength, preset) => ({json.dumps(effects)})[preset || Math.round(strength)] ?? ''"
    gr.on([slider.change, preset.change], None, [slider, preset], effect, js=select_effect)
    preset.change(None, preset, slider, js="preset => ({ __type__: 'update', interactive: !preset })")
    return {"strength": slider, "preset": preset}


def _render_effect(host: Host, strength: int, with_example: bool) -> Markup:
    settings = replace(host.settings, preset=Settings.preset, strength=strength)
    return render_template(
        "strength_effect.html",
        strength=strength,
        example=ASSETS / "strength" / f"{strength}.jpg" if with_example else None,
        description=describe_strength(strength),
        target_models=describe_target_models(settings),
    )
