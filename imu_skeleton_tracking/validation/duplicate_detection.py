"""Detection of inputs with one signal under different timestamps, which would fit a rigid joint."""

from collections.abc import Sequence

import numpy as np

from imu_skeleton_tracking.model.kinds import NO_INDEX
from imu_skeleton_tracking.numerics.array_types import Flags, Ints
from imu_skeleton_tracking.timing.frames import Frames

_MAX_RELATIVE_RMS_DIFFERENCE = 0.15


def find_duplicates(windows: Sequence[Frames], is_usable: Flags) -> Ints:
    """Return (S,) the index of an input with the same signal, or NO_INDEX."""
    samples = np.concatenate([window.samples[:, is_usable] for window in windows])
    samples = samples[np.isfinite(samples).all(axis=(1, 2))]
    is_equal = ~np.eye(samples.shape[1], dtype=bool)
    for quantity in (samples[..., :3], samples[..., 3:]):
        signals = quantity.swapaxes(0, 1).reshape(len(is_equal), -1)
        gram = signals @ signals.T
        energy = np.diag(gram)[:, None] + np.diag(gram)
        is_equal &= energy - 2 * gram < _MAX_RELATIVE_RMS_DIFFERENCE**2 * energy / 2
    inputs, duplicate_index = np.flatnonzero(is_usable), np.full(len(is_usable), NO_INDEX)
    first, second = np.nonzero(is_equal)
    duplicate_index[inputs[first]] = inputs[second]
    return duplicate_index
