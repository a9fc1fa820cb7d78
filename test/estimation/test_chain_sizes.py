"""The filter is built from the model, for chains other than the seven segments."""

import pytest
from filter_harness import FilterHarness, compute_relative_error_deg

from imu_skeleton_tracking import Frames, Parameters, simulate
from imu_skeleton_tracking.estimation.filter_state import FilterState
from imu_skeleton_tracking.estimation.layout import Link
from imu_skeleton_tracking.model.lower_body import LOWER_BODY, LOWER_BODY_WITH_TRUNK
from imu_skeleton_tracking.numerics.so3_batch import to_wxyz
from imu_skeleton_tracking.simulation import IDEAL

KNEE = LOWER_BODY.select_segments({"thigh_l", "shank_l"})


@pytest.mark.parametrize(
    ("model", "sources"),
    [(KNEE, [4, 5]), (LOWER_BODY_WITH_TRUNK, [0, 1, 2, 3, 4, 5, 6, 0])],  # a rigid spine
    ids=["two segments", "eight segments"],
)
def test_filter_tracks_a_chain_of_another_size(model, sources):
    simulation, harness = simulate(10.0, seed=1, imperfections=IDEAL), FilterHarness(model)
    harness.process_frames(Frames(simulation.frames.time_s, simulation.frames.samples[:, sources]))
    assert (harness.state.links == Link.MEASURED).all()
    true_wxyz = to_wxyz(simulation.R_world_imu[-1, sources])
    assert compute_relative_error_deg(model, harness.state.imus["wxyz"], true_wxyz).max() < 3


def test_only_filter_state_can_write_the_record():
    state = FilterState(KNEE, Parameters())
    for view in (state.imus["wxyz"], state.links, state.lever_arms_m, state.records["covariance"]):
        with pytest.raises(ValueError, match="read-only"):
            view[...] = 0
