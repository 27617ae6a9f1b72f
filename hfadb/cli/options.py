"""Options that several commands share."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import typer
from typer import Argument, Option

from hfadb.purifiers import PURIFIERS
from hfadb.settings.options import ENGINES, SUBJECTS, Settings
from hfadb.settings.presets import PRESETS
from hfadb.settings.strength import MAX_STRENGTH, MIN_STRENGTH, NAMED_STRENGTHS

NOISE_PANEL, MODEL_PANEL, PAPER_PANEL = "Noise", "Model and hardware", "With --preset paper"
"""Headings of a help page, for `rich_help_panel`."""
PURIFIER_CHOICES = f"One of {', '.join(PURIFIERS)}."

Photos = Annotated[list[Path], Argument(help="Photos, or directories of them.", readable=False)]
Out = Annotated[Path, Option(metavar="DIRECTORY", help="The output directory.")]
References = Annotated[
    list[Path] | None,
    Option(
        "--reference",
        help="For aspl: another clean photo of the person, or a directory. Repeatable.",
        rich_help_panel=NOISE_PANEL,
    ),
]
Purifiers = Annotated[
    list[str] | None, Option("--purifier", metavar="NAME", help=f"{PURIFIER_CHOICES} Repeatable.")
]
PurifierModel = Annotated[
    str | None,
    Option(
        metavar="ID_OR_DIRECTORY",
        help="The DDPM of diffpure: a Hub ID, a directory, or small, the default without a GPU.",
        rich_help_panel=MODEL_PANEL,
    ),
]

_STOPS = ", ".join(f"{name} is {strength:g}" for name, strength in NAMED_STRENGTHS.items())
_SETTINGS_HELP = {
    NOISE_PANEL: {
        "preset": f"One of {', '.join(PRESETS)}.",
        "strength": f"Instead of a preset: from {MIN_STRENGTH} to {MAX_STRENGTH}, where {_STOPS}.",
        "engine": f"One of {', '.join(ENGINES)}. auto is aspl on a CUDA GPU, else the weaker encoder.",
        "subject": f"One of {', '.join(SUBJECTS)}.",
        "steps": "Total PGD steps. The preset's own by default.",
    },
    MODEL_PANEL: {
        "size": "The short side that a trainer resizes photos to, not the output's size."
        " 512 px by default, or 128 for the miniature.",
        "model": "An SD 1.x or 2.x pipeline: a Hub ID or a directory. mini is the miniature.",
        "vae": "Another VAE to use besides the model's own: a Hub ID or a directory. Repeatable.",
        "device": "A torch device, such as cpu, cuda:1 or mps.",
        "seed": "The same seed gives the same result.",
    },
    PAPER_PANEL: {
        "area": "The fraction of pixels in the edge mask.",
        "edge_budget": "The budget on the mask, in levels out of 255.",
        "base_budget": "The budget elsewhere, in levels out of 255.",
    },
}
_METAVARS = dict.fromkeys(("preset", "engine", "subject", "device"), "NAME") | {
    "size": "PIXELS",
    "model": "ID_OR_DIRECTORY",
    "vae": "ID_OR_DIRECTORY",
}


def with_settings(*names: str) -> Callable[[Any], Any]:
    """Replace a command's `**_` with options for these fields of `Settings`, or for all of them."""
    annotations = get_type_hints(Settings) | {"vae": list[str] | None}  # Typer repeats lists only
    parameters = {}
    for panel, help_texts in _SETTINGS_HELP.items():
        for name, text in help_texts.items():
            option = Option(help=text, metavar=_METAVARS.get(name), rich_help_panel=panel)
            annotation: Any = Annotated[annotations[name], option]
            default = None if name == "vae" else getattr(Settings, name)
            parameters[name] = Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)

    def decorate(command: Any) -> Any:
        *own, _ = signature(command).parameters.values()
        command.__signature__ = Signature([*own, *(parameters[name] for name in names or parameters)])
        return command

    return decorate


def get_command_arguments(context: typer.Context, *excluded: str) -> dict[str, Any]:
    """Return a command's arguments for its Python function, without the `excluded` and the unset ones."""
    return {
        name: value
        for name, value in context.params.items()
        if value not in (None, (), []) and name not in excluded
    }
