import numpy as np
import pytest

from imu_skeleton_tracking.supervision.integrity.high_pass import (
    HIGH_PASS,
    INPUT,
    OUTPUT,
    ROW_COUNT,
    update_high_pass,
)


def filter_signal(positions, period_s):
    bank, outputs = np.zeros((ROW_COUNT, 1)), []
    for position in positions:
        bank[INPUT] = position
        update_high_pass(bank, (period_s, period_s / 2, period_s**2 / 8))
        outputs.append(bank[OUTPUT, 0])
    return np.array(outputs)


@pytest.mark.parametrize("period_s", [0.025, 0.04, 0.06])
def test_constant_acceleration_leaves_no_output(period_s):
    time_s = np.arange(0, 20, period_s)
    assert abs(filter_signal(3 - 2 * time_s + 0.5 * time_s**2, period_s)[-1]) < 1e-6


def test_step_passes_at_once_and_is_whitened():
    outputs = filter_signal(np.ones(2), 1e-6)
    np.testing.assert_allclose(outputs, [1, 1 - HIGH_PASS.whitening_pole], atol=1e-4)
