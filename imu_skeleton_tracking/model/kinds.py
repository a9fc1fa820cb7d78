"""Kinds of segment and joint. Priors and limits are given by kind, never by index."""

import enum
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

ROOT = 0  # the index of every model's root segment
NO_INDEX = -1  # a segment, joint or bone that the model does not have


class SegmentKind(enum.IntEnum):
    PELVIS = 0
    THIGH = 1
    SHANK = 2
    FOOT = 3
    TRUNK = 4


class JointKind(enum.IntEnum):
    HIP = 0
    KNEE = 1
    ANKLE = 2
    LUMBAR = 3


class Side(enum.IntEnum):
    RIGHT = 0
    LEFT = 1
    CENTER = 2


def tabulate_by_kind[Kind: (SegmentKind, JointKind)](
    values: Mapping[Kind, ArrayLike], default: ArrayLike | None = None
) -> np.ndarray:
    """Return an array whose first index is the kind, which kernels can read as a constant.

    Index it with `model.segment_kinds` or `model.joint_kinds` for one value per segment or joint.
    Without `default`, a kind that is missing from `values` raises `KeyError`.
    """
    kinds = type(next(iter(values)))
    return np.array([values[k] if default is None else values.get(k, default) for k in kinds])
