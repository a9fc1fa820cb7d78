"""An ensemble's parameters as torch tensors: initialization, and conversion from and to numpy."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from imu_skeleton_tracking.calibration.network.architectures import Architecture, Ensemble


def initialize_ensemble(architecture: Architecture, seed: int) -> Ensemble:
    """Return an untrained ensemble with numpy parameters: normal weights and zero biases."""
    generator = torch.Generator().manual_seed(seed)
    tensors = {
        key: torch.zeros(shape) for key, shape in architecture.get_parameter_shapes().items()
    }
    for layer in architecture.linear_layers:
        std = layer.initial_gain / layer.input_size**0.5
        tensors[layer.weight_key].normal_(std=std, generator=generator)
    return Ensemble(architecture, convert_to_numpy(tensors))


def create_trainable_ensemble(ensemble: Ensemble, device: str = "cpu") -> Ensemble:
    """Copy numpy parameters to leaf tensors on `device` that require gradients."""
    tensors = {
        key: torch.tensor(value, device=device, requires_grad=True)
        for key, value in ensemble.parameters.items()
    }
    return Ensemble(ensemble.architecture, tensors)


def convert_to_numpy(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    return {key: value.numpy(force=True) for key, value in tensors.items()}
