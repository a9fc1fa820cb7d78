"""The two methods' ensembles of Transformer networks (C3), on numpy arrays or torch tensors."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import override

from array_api_compat import array_namespace

from imu_skeleton_tracking.calibration.network.features import (
    BASELINE_INPUT_SIZE,
    CONSTANT_INPUT_SIZE,
    STEP_INPUT_SIZE,
)
from imu_skeleton_tracking.calibration.network.layers import (
    Array,
    Linear,
    MlpHead,
    NetworkParameters,
    TransformerEncoder,
    apply_softplus,
    convert_like,
    normalize_vectors,
)
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.so3_batch import IDENTITY_WXYZ

# The fraction of training examples in which the wearer faces along X. Chance would give 0.25.
FACING_X_FRACTION = 0.7

_IDENTITY_6D = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)
_MIN_LOG_VARIANCE = -9.0  # a standard deviation of 0.6°


@dataclass(frozen=True)
class EnsembleSize:
    """The field names are the keys of `size` in a weights file."""

    members: int
    width: int
    blocks: int
    heads: int
    head_width: int


def convert_to_6d(R: Array) -> Array:
    """Return a matrix's first two columns: (..., 3, 2 or 3) to (..., 6)."""
    return array_namespace(R).concat([R[..., 0], R[..., 1]], axis=-1)


def orthonormalize_6d(rotation_6d: Array) -> Array:
    """Apply Gram-Schmidt to the two columns of (..., 6)."""
    xp = array_namespace(rotation_6d)
    x, y = normalize_vectors(rotation_6d[..., :3]), rotation_6d[..., 3:]
    y = normalize_vectors(y - xp.sum(x * y, axis=-1, keepdims=True) * x)
    return xp.concat([x, y], axis=-1)


def _compute_log_variance(raw_output: Array) -> Array:
    return _MIN_LOG_VARIANCE + apply_softplus(2 * raw_output + 6)


class Architecture(ABC):
    """The layers of N = `network_count` independent networks. It holds no parameters."""

    method: str
    network_count: int
    linear_layers: list[Linear]

    def __init__(self, size: EnsembleSize) -> None:
        self.size = size

    def get_parameter_shapes(self) -> dict[str, tuple[int, int, int]]:
        """Return the shape of every parameter, by tensor key."""
        return {
            key: (self.network_count, row_count, layer.output_size)
            for layer in self.linear_layers
            for key, row_count in ((layer.weight_key, layer.input_size), (layer.bias_key, 1))
        }

    @abstractmethod
    def compute_outputs(self, parameters: NetworkParameters, *inputs: Array) -> tuple[Array, ...]:
        """Run the forward pass, in the array namespace of `parameters` and `inputs`."""


class BaselineArchitecture(Architecture):
    """The published networks: one per segment and member, in that order."""

    method = "baseline"

    def __init__(self, size: EnsembleSize) -> None:
        super().__init__(size)
        self.network_count = LOWER_BODY.segment_count * size.members
        self._encoder = TransformerEncoder(
            "encoder", BASELINE_INPUT_SIZE, size.width, size.blocks, size.heads
        )
        self._head = MlpHead("head", size.width, size.head_width, 12)
        self.linear_layers = [*self._encoder.linear_layers, *self._head.linear_layers]

    @override
    def compute_outputs(self, parameters: NetworkParameters, *inputs: Array) -> tuple[Array, ...]:
        """Map (N, B, 10, 6) and (N, B, 10, 15) to the 6D `R_ego_segment` and its log-variances."""
        imu_6d, bone_directions = inputs
        steps = array_namespace(imu_6d).concat([imu_6d, 2 * bone_directions], axis=-1)
        raw_output = self._head(parameters, self._encoder(parameters, steps))
        mean_6d = raw_output[..., :6] + convert_like(_IDENTITY_6D, raw_output)
        return orthonormalize_6d(mean_6d), _compute_log_variance(raw_output[..., 6:])


class FusedArchitecture(Architecture):
    """One network per member, for all segments.

    A sensor's rotation about its mean pose is also its segment's, so the whole sequence of
    segment orientations follows from one rotation: the segment's mean pose.
    """

    method = "fused"

    def __init__(self, size: EnsembleSize) -> None:
        super().__init__(size)
        self.network_count = size.members
        self._context = Linear("context", CONSTANT_INPUT_SIZE, size.width, initial_gain=0.5)
        self._encoder = TransformerEncoder(
            "encoder", STEP_INPUT_SIZE, size.width, size.blocks, size.heads
        )
        # One log-odds, then a quaternion and three log-variances per segment.
        output_size = 1 + (4 + 3) * LOWER_BODY.segment_count
        self._head = MlpHead("head", size.width + CONSTANT_INPUT_SIZE, size.head_width, output_size)
        self.linear_layers = [
            self._context,
            *self._encoder.linear_layers,
            *self._head.linear_layers,
        ]

    @override
    def compute_outputs(self, parameters: NetworkParameters, *inputs: Array) -> tuple[Array, ...]:
        """Take per-step inputs (N, B, 10, 57) and constant inputs (N, B, 92).

        Returns each segment's mean pose in the egocentric frame (N, B, 7, 4) and the log-variances
        (N, B, 7, 3) of its error about the segment's axes, both on the hypothesis that the wearer
        faces within 45° of X, and the log-odds (N, B) of that hypothesis.
        """
        steps, constants = inputs
        xp = array_namespace(steps)
        context = self._context(parameters, constants)[:, :, None, :]
        encoded = xp.mean(self._encoder(parameters, steps, context), axis=2)
        raw_output = self._head(parameters, xp.concat([encoded, constants], axis=-1))
        per_segment = xp.reshape(
            raw_output[..., 1:], (*raw_output.shape[:-1], LOWER_BODY.segment_count, -1)
        )
        wxyz = normalize_vectors(per_segment[..., :4] / 4 + convert_like(IDENTITY_WXYZ, steps))
        return wxyz, _compute_log_variance(per_segment[..., 4:]), 4 * raw_output[..., 0]


ARCHITECTURES: dict[str, type[Architecture]] = {
    "baseline": BaselineArchitecture,
    "fused": FusedArchitecture,
}


@dataclass(frozen=True)
class Ensemble:
    """An architecture with its float32 parameters: all numpy arrays, or all torch tensors."""

    architecture: Architecture
    parameters: NetworkParameters

    def __call__(self, *inputs: Array) -> tuple[Array, ...]:
        return self.architecture.compute_outputs(self.parameters, *inputs)
