import numpy as np
import pytest

from imu_skeleton_tracking.model.dimensions import Dimensions
from imu_skeleton_tracking.model.kinds import SegmentKind
from imu_skeleton_tracking.model.kinematic_model import KinematicModel, Segment
from imu_skeleton_tracking.model.lower_body import LOWER_BODY, LOWER_BODY_WITH_TRUNK


def test_lower_body_has_the_released_order():
    assert (
        " ".join(LOWER_BODY.segment_names) == "pelvis thigh_r shank_r foot_r thigh_l shank_l foot_l"
    )
    assert " ".join(LOWER_BODY.joint_names) == "hip_r knee_r ankle_r hip_l knee_l ankle_l"
    assert " ".join(LOWER_BODY.bone_names) == "hip_width thigh_r shank_r thigh_l shank_l"
    assert LOWER_BODY.mirror_segments.tolist() == [0, 4, 5, 6, 1, 2, 3]
    assert LOWER_BODY.get_subtree(4) == [4, 5, 6]


def test_trunk_follows_the_released_segments_and_angles():
    model = LOWER_BODY_WITH_TRUNK
    assert model.segment_names == (*LOWER_BODY.segment_names, "trunk")
    assert model.angle_names[:18] == LOWER_BODY.angle_names
    assert model.bone_names == LOWER_BODY.bone_names


def test_child_before_its_parent_is_refused():
    pelvis, thigh, shank, *_ = LOWER_BODY.segments
    with pytest.raises(ValueError, match="parents first"):
        KinematicModel([pelvis, shank, thigh])
    with pytest.raises(ValueError, match="parents first"):
        KinematicModel([pelvis, Segment(SegmentKind.TRUNK)])


def test_unknown_length_takes_its_proportion_of_the_estimated_height():
    expected_m = Dimensions.from_height(1.5).bones_m
    bones_m = np.where([True, False, True, False, False], np.nan, expected_m)
    np.testing.assert_allclose(Dimensions(bones_m).bones_m, expected_m)
