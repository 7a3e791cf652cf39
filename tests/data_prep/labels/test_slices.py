from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_prep.errors import InputError
from data_prep.labels.slices import create_slice_mask, find_annotated_axis, find_annotated_slices

SHAPE = (40, 44, 36)
PATH = Path("mask.nii")


def create_ball(center=(20, 22, 18), radius=14, spacing=(1, 1, 1)):
    return (np.linalg.norm((np.moveaxis(np.indices(SHAPE), 0, -1) - center) * spacing, axis=-1) < radius).astype("u1")


@given(st.integers(0, 2), st.lists(st.sampled_from([10, 14, 18, 22, 26]), min_size=1, unique=True))
def test_isolated_slices_are_ambiguous_along_any_axis(axis, indices):
    annotated = create_slice_mask(SHAPE, axis, indices)
    mask = create_ball() * annotated
    with pytest.raises(InputError, match=r"--sparse-slices.*--no-sparse-slices"):
        find_annotated_slices(mask, (1, 1, 1), None, PATH)
    assert np.array_equal(find_annotated_slices(mask, (1, 1, 1), True, PATH), annotated)
    assert find_annotated_slices(mask, (1, 1, 1), False, PATH) is None
    assert find_annotated_axis(np.broadcast_to(annotated, SHAPE)) == axis


def test_orthogonal_slices_are_all_annotated():
    annotated = create_slice_mask(SHAPE, 0, [20]) | create_slice_mask(SHAPE, 2, [15])
    assert np.array_equal(find_annotated_slices(create_ball() * annotated, (1, 1, 1), True, PATH), annotated)


@given(st.integers(2, 16), st.sampled_from([1, 3, 5, 10]))
def test_a_whole_structure_is_complete_however_few_slices_it_spans(radius, slice_spacing):
    spacing = (1, 1, slice_spacing)
    assert find_annotated_slices(create_ball(radius=radius, spacing=spacing), spacing, None, PATH) is None


def test_separate_small_lesions_are_complete():
    spacing = (1, 1, 5)
    mask = sum(create_ball(center, 4.5, spacing) for center in [(8, 8, 4), (30, 10, 12), (20, 35, 25)])
    assert find_annotated_slices(mask, spacing, None, PATH) is None
