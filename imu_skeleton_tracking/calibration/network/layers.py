"""Stateless layers, written against the array API standard: numpy for inference, torch to train.

N independent networks run in one pass: the first axis of every array is the network index.
A layer reads its arrays from `parameters`, under the tensor keys of the weights file.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from array_api_compat import array_namespace, device

from imu_skeleton_tracking.calibration.network.windows import STEP_COUNT

type Array = Any  # a numpy array or a torch tensor; the standard defines no common static type
type NetworkParameters = Mapping[str, Array]

_LAYER_NORM_EPSILON = 1e-5
_MIN_VECTOR_NORM = 1e-12
# The usual base of 10,000 would leave most channels constant over ten steps.
_POSITIONAL_ENCODING_BASE = 30.0


def convert_like(values: Any, reference: Array) -> Array:
    """Return `values` as an array with the namespace, dtype and device of `reference`."""
    xp = array_namespace(reference)
    return xp.asarray(values, dtype=reference.dtype, device=device(reference))


def normalize_vectors(x: Array) -> Array:
    """Scale to unit length along the last axis. A zero vector stays zero."""
    xp = array_namespace(x)
    squared_norm = xp.sum(x * x, axis=-1, keepdims=True)
    return x / xp.sqrt(xp.maximum(squared_norm, convert_like(_MIN_VECTOR_NORM**2, x)))


def apply_relu(x: Array) -> Array:
    return array_namespace(x).maximum(x, convert_like(0.0, x))


def apply_softplus(x: Array) -> Array:
    return array_namespace(x).logaddexp(x, convert_like(0.0, x))


def apply_layer_norm(x: Array) -> Array:
    """Normalize the last axis. A linear layer always follows, so there is no scale or offset."""
    xp, width = array_namespace(x), x.shape[-1]
    rows = xp.reshape(x, (-1, width))
    # A matrix product reaches BLAS; numpy's reductions along a short last axis are much slower.
    mean_weights = xp.full((width, 1), 1 / width, dtype=x.dtype, device=device(x))
    centered = rows - rows @ mean_weights
    variance = (centered * centered) @ mean_weights
    return xp.reshape(centered * (1 / xp.sqrt(variance + _LAYER_NORM_EPSILON)), x.shape)


def apply_softmax(x: Array) -> Array:
    """Along the last axis."""
    xp = array_namespace(x)
    # Stacking makes the reduced axis the outermost in memory, where numpy vectorizes reductions.
    columns = xp.stack(xp.unstack(x, axis=-1))
    exponentials = xp.exp(columns - xp.max(columns, axis=0))
    return xp.moveaxis(exponentials / xp.sum(exponentials, axis=0), 0, -1)


@dataclass(frozen=True)
class Linear:
    """An affine map, with weight (N, input_size, output_size) and bias (N, 1, output_size)."""

    key: str
    input_size: int
    output_size: int
    initial_gain: float = 1.0  # the initial weights' standard deviation, times sqrt(input_size)

    @property
    def weight_key(self) -> str:
        return f"{self.key}.weight"

    @property
    def bias_key(self) -> str:
        return f"{self.key}.bias"

    def __call__(self, parameters: NetworkParameters, x: Array) -> Array:
        xp = array_namespace(x)
        # The batch axes are flattened, so that each network makes one BLAS call.
        y = xp.reshape(x, (x.shape[0], -1, self.input_size)) @ parameters[self.weight_key]
        y += parameters[self.bias_key]
        return xp.reshape(y, (*x.shape[:-1], self.output_size))


class TransformerBlock:
    """A pre-norm Transformer encoder block, on (N, B, 10, width)."""

    def __init__(self, key: str, width: int, head_count: int) -> None:
        self._query_key_value = Linear(f"{key}.query_key_value", width, 3 * width)
        self._merge = Linear(f"{key}.merge", width, width, initial_gain=0.3)
        self._expand = Linear(f"{key}.expand", width, 2 * width)
        self._contract = Linear(f"{key}.contract", 2 * width, width, initial_gain=0.3)
        self._head_count, self._head_size = head_count, width // head_count
        self.linear_layers = [self._query_key_value, self._merge, self._expand, self._contract]

    def __call__(self, parameters: NetworkParameters, x: Array) -> Array:
        x = x + self._apply_self_attention(parameters, apply_layer_norm(x))
        hidden = apply_relu(self._expand(parameters, apply_layer_norm(x)))
        return x + self._contract(parameters, hidden)

    def _apply_self_attention(self, parameters: NetworkParameters, x: Array) -> Array:
        """Multi-head scaled dot-product attention over the steps."""
        xp = array_namespace(x)
        shape = (-1, STEP_COUNT, 3, self._head_count, self._head_size)
        projected = xp.reshape(self._query_key_value(parameters, x), shape)
        query, key, value = xp.unstack(xp.permute_dims(projected, (2, 0, 3, 1, 4)))
        attention = apply_softmax(query @ xp.matrix_transpose(key) * self._head_size**-0.5)
        attended = xp.permute_dims(attention @ value, (0, 2, 1, 3))
        return self._merge(parameters, xp.reshape(attended, x.shape))


class TransformerEncoder:
    """A linear embedding, a sinusoidal positional encoding, and Transformer blocks."""

    def __init__(
        self, key: str, input_size: int, width: int, block_count: int, head_count: int
    ) -> None:
        self._embedding = Linear(f"{key}.embed", input_size, width)
        self._blocks = [
            TransformerBlock(f"{key}.blocks.{index}", width, head_count)
            for index in range(block_count)
        ]
        frequencies = _POSITIONAL_ENCODING_BASE ** -np.linspace(0, 1, width // 2)
        angles_rad = np.outer(np.arange(STEP_COUNT), frequencies)
        self._positional_encoding = np.hstack([np.sin(angles_rad), np.cos(angles_rad)]) / 2
        self.linear_layers = [self._embedding]
        for block in self._blocks:
            self.linear_layers += block.linear_layers

    def __call__(self, parameters: NetworkParameters, steps: Array, context: Array = 0.0) -> Array:
        """Encode `steps` (N, B, 10, input_size). `context` is added to their embedding."""
        x = self._embedding(parameters, steps)
        x = x + (convert_like(self._positional_encoding, x) + context)
        for block in self._blocks:
            x = block(parameters, x)
        return apply_layer_norm(x)


class MlpHead:
    """Three linear layers with ReLU activations. The initial output is near zero."""

    def __init__(self, key: str, input_size: int, width: int, output_size: int) -> None:
        # Format version 1 numbers the activations too, so the indices are even.
        self.linear_layers = [
            Linear(f"{key}.0", input_size, width),
            Linear(f"{key}.2", width, width, initial_gain=2**0.5),
            Linear(f"{key}.4", width, output_size, initial_gain=0.05),
        ]

    def __call__(self, parameters: NetworkParameters, x: Array) -> Array:
        *hidden_layers, output_layer = self.linear_layers
        for layer in hidden_layers:
            x = apply_relu(layer(parameters, x))
        return output_layer(parameters, x)
