"""The text of a check's result: its two answers, the likely cause of a poor one, and what to do next."""

from collections.abc import Iterable, Mapping, Sequence

from hfadb.jobs.check.align import AlignedPair
from hfadb.metrics.survival import (
    BLIND,
    EXACT,
    GOOD,
    HARM_THRESHOLDS,
    HARMS,
    MARKED,
    NOISE_THRESHOLDS,
    NONE,
    NOT_FOUND,
    SLIGHT,
    SURVIVES,
    WEAKENED,
    FaceResult,
    get_best_verdict,
    grade_harm,
    is_noise_intact,
    summarize_faces,
)

CAVEAT = (
    "Check trains nothing. It shows what an image generator can see of the photo, not that training on it"
    " fails, and some noise harms training more than the picture shows."
)
_SHARED_LEGEND = (
    "Levels are the size of the whole change, out of 255, compression included. Harm is how unlike the two"
    " faces are that a trainer gets, from 0 to 1: under {} is the same face, and from {} it is badly spoiled."
).format(*HARM_THRESHOLDS)
LEGENDS = {
    EXACT: "Noise is the fraction of the fresh copy's noise that is left on the face: from {} it is weakened,"
    " and from {} it survives. ".format(*NOISE_THRESHOLDS[EXACT])
    + _SHARED_LEGEND,
    BLIND: "Noise is an estimate, made without the fresh copy, of how far the change misleads a generator:"
    f" from {NOISE_THRESHOLDS[BLIND][1]} it survives. {_SHARED_LEGEND}",
}

_VERDICT_SENTENCES = {
    SURVIVES: "The noise is still in this copy.",
    WEAKENED: "Only part of the noise is left in this copy.",
    NOT_FOUND: "The noise is gone from this copy, or the copy was not made from the fresh one.",
}
_BLIND_NOT_FOUND = (
    "Check can't tell whether this copy is protected. It found no noise, but without the fresh copy there is"
    " some noise that it can't see."
)
_HARM_PHRASES = {
    NONE: "much the same {}",
    SLIGHT: "a marred but recognisable {}",
    MARKED: "a badly spoiled {}",
}
_MAX_DESCRIBED_FACES = 3


def describe_result(faces: Sequence[FaceResult], method: str, purified_harms: Mapping[str, float]) -> str:
    """Answer both questions. `purified_harms` maps each purifier's title to the harm that it leaves."""
    verdict, harm, _ = summarize_faces(faces)
    if all(face.protected is False for face in faces):
        return f"The fresh copy has no noise on {_name_faces(faces) or 'the middle of the picture'}."
    if verdict == NOT_FOUND:
        return _BLIND_NOT_FOUND if method == BLIND else _VERDICT_SENTENCES[verdict]
    harmed = [face for face in faces if face.harm and face.verdict != NOT_FOUND]
    least_harmed = sorted(harmed, key=lambda face: HARMS.index(str(face.harm)))[:_MAX_DESCRIBED_FACES]
    sentences = [
        _VERDICT_SENTENCES[verdict],
        *(_describe_harm(face, len(faces) > 1) for face in least_harmed),
    ]
    sentences += list_face_warnings(faces)
    if harm != NONE and (
        titles := [title for title, left in purified_harms.items() if grade_harm(left) == NONE]
    ):
        sentences.append(f"Any of these cleaners would undo the harm: {', '.join(titles)}.")
    return " ".join(sentences)


def list_face_warnings(faces: Sequence[FaceResult]) -> list[str]:
    """Return a sentence for each group of faces whose verdict is worse than the best."""
    worse = [face for face in faces if face.verdict != get_best_verdict(faces)]
    groups = {
        "The fresh copy leaves {} unprotected.": [face for face in worse if face.protected is False],
        "No noise was found on {}.": [
            f for f in worse if f.verdict == NOT_FOUND and f.protected is not False
        ],
        "Only part is left on {}.": [face for face in worse if face.verdict == WEAKENED],
    }
    return [template.format(_name_faces(group)) for template, group in groups.items() if group]


def build_advice(faces: Sequence[FaceResult], method: str, edits: Sequence[str]) -> str:
    """Name the likely cause of a poor result, and say what to do next. `edits` is `NoiseInputs.edits`."""
    _, harm, tone = summarize_faces(faces)
    if tone == GOOD:
        return "Share this copy, never the original, and check the file again once a site has it."
    if not is_noise_intact(faces):
        return build_failure_advice(faces, method, edits)
    if harm == NONE and edits:
        return _describe_edits(edits)
    if names := _name_faces(face for face in faces if face.verdict == NOT_FOUND):
        return f"To protect {names} too, protect the original again with every face marked."
    return "To raise a trainer's cost further, protect the original again at a higher strength."


def build_failure_advice(faces: Sequence[FaceResult], method: str, edits: Sequence[str]) -> str:
    """Say what to do about a copy whose noise does not survive."""
    if any(face.swapped for face in faces):
        return (
            "Do not rely on this copy: the original has more noise than it."
            " Are the files the wrong way round? Swap them, and check again."
        )
    remedies = [_describe_edits(edits)] if edits else []
    if method == BLIND:
        remedies.insert(0, "For an answer, give Check the fresh copy too.")
    remedy = " ".join(remedies) or "Protect the original again, and post the new copy unedited."
    return f"Do not rely on this copy. {remedy}"


def build_notes(faces: Sequence[FaceResult], pair: AlignedPair) -> list[str]:
    """List what the alignment did and what was not measured. The last note is always `CAVEAT`."""
    notes = list(pair.notes)
    if len(faces) < len(pair.faces):
        notes.append(
            f"Only the {len(faces)} largest of {len(pair.faces)} faces were measured."
            " To check another, crop the copy to it."
        )
    return [*notes, CAVEAT]


def _describe_harm(face: FaceResult, named: bool) -> str:
    subject, start = "face" if face.face else "picture", f"Of face {face.face}, a" if named else "A"
    frame, head = (
        harm is not None and _HARM_PHRASES[grade_harm(harm)].format(subject)
        for harm in (face.frame, face.head)
    )
    if frame and head and frame != head:
        return f"{start} trainer gets {frame} from the whole frame, and {head} if it crops to the head."
    return f"{start} trainer gets {frame or head}."


def _describe_edits(edits: Sequence[str]) -> str:
    return (
        f"If it was {' and '.join(edits)} after it was protected, that is the likely cause. Protect the"
        " original for its destination, such as a profile picture, so that it is cropped and sized first."
    )


def _name_faces(faces: Iterable[FaceResult]) -> str:
    """Return "face 1" or "faces 1, 3", or "" for no faces."""
    numbers = [str(face.face) for face in faces if face.face]
    return f"face{'s' * (len(numbers) > 1)} {', '.join(numbers)}" if numbers else ""
