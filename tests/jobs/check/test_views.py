import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hfadb.jobs.check.views import list_regions, list_views, select_noise_view
from hfadb.models.faces import Face
from tests.images import create_textured_image

CPU, GPU = torch.device("cpu"), torch.device("cuda")
PORTRAIT = Face((675, 700), 450)


def compute_tile_width(view, face):
    return face.width * view.side / (view.box[2] - view.box[0])


def create_crowd(count, width):
    return [Face((200 + index % 10 * 400, 200 + index // 10 * 400), width + index) for index in range(count)]


def test_a_face_is_as_wide_in_its_tile_as_it_is_for_a_trainer():
    frame, head = list_views((1350, 1800), [PORTRAIT], 512, CPU)
    assert [compute_tile_width(view, PORTRAIT) for view in (frame, head)] == pytest.approx(
        [450 * 512 / 1350, 512 / 1.8]
    )
    assert np.reshape(head.box, (2, 2)).mean(0) == pytest.approx(PORTRAIT.center)
    assert frame.usable and head.usable


@pytest.mark.parametrize(("device", "heads"), [(CPU, 3), (GPU, 12)])
def test_a_crowd_is_all_shown_in_the_frame_and_the_largest_are_cropped(device, heads):
    views = list_views((3000, 4000), create_crowd(40, 100), 512, device)
    assert [view.face for view in views if view.name == "frame"] == list(range(40, 0, -1))
    assert [view.face for view in views if view.usable] == list(range(40, 40 - heads, -1))


@pytest.mark.parametrize(
    ("shape", "faces"), [((3000, 4000), create_crowd(70, 300)), ((400, 4000), create_crowd(10, 380))]
)
def test_the_work_is_bounded(shape, faces):
    assert 0 < sum(view.side**2 for view in list_views(shape, faces, 512, CPU)) <= 3 * 512**2


@given(st.integers(1, 200), st.integers(1, 200), st.floats(-0.2, 1.2), st.floats(2, 300), st.booleans())
def test_every_tile_can_be_cut_and_encoded(height, width, position, face_width, has_face):
    faces, rgb = (
        [Face((position * width, position * height), face_width)] * has_face,
        create_textured_image(height, width),
    )
    views, [region] = list_views(rgb.shape[:2], faces, 64, CPU), list_regions(rgb.shape[:2], faces)
    noise_view = select_noise_view(rgb.shape[:2], region, 64)
    assert noise_view in views and noise_view.usable
    for view in views:
        assert view.crop(rgb, posted=True).shape == (view.side, view.side, 3)
        assert view.side % 8 == 0 and 8 <= view.side <= 64


@pytest.mark.parametrize(("face_width", "name"), [(450, "frame"), (300, "head")])
def test_noise_is_measured_in_the_frame_unless_the_face_is_small(face_width, name):
    assert select_noise_view((1350, 1800), Face((675, 700), face_width, number=1), 512).name == name


def test_faces_in_first_get_the_head_views():
    views = list_views((3000, 4000), create_crowd(10, 100), 512, CPU, first=[1])
    assert [view.face for view in views if view.name == "head"] == [1, 10, 9]


def test_two_faces_both_fit_the_pixel_budget_of_a_small_size():
    assert len(list_views((3000, 4000), create_crowd(2, 300), 64, CPU)) == 4
