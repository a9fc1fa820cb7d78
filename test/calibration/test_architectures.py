"""The forward pass on numpy arrays and on torch tensors."""

import numpy as np
import pytest
import torch

from imu_skeleton_tracking.calibration.network.architectures import Ensemble
from imu_skeleton_tracking.calibration.network.layers import apply_softmax, normalize_vectors
from imu_skeleton_tracking.calibration.network.weights_file import (
    get_shipped_weights_path,
    load_weights,
)
from imu_skeleton_tracking.training.parameters import create_trainable_ensemble

INPUT_SHAPES = {"fused": [(10, 57), (92,)], "baseline": [(10, 6), (10, 15)]}
# Six evenly spaced elements of each output of release 0.1.0's torch modules, with the shipped
# weights and `create_inputs`.
RELEASE_OUTPUTS = {
    "fused": [
        [0.99963, -0.00853, -0.19114, -0.27913, 0.17924, -0.16645],
        [-8.81931, -4.44461, -8.98144, -3.38917, -3.95952, -8.98555],
        [-8.81196, 1.58817, -13.13183, -9.49835, -3.10842, -46.50011],
    ],
    "baseline": [
        [0.95229, -0.20194, -0.0221, 0.16595, 0.52688, 0.425],
        [-4.41116, -2.33044, -4.01853, -2.77074, -3.86433, -2.18556],
    ],
}


@pytest.fixture(params=list(INPUT_SHAPES))
def ensemble(request):
    return load_weights(get_shipped_weights_path(request.param), request.param)


def create_inputs(ensemble):
    rng = np.random.RandomState(0)  # unlike `Generator`, its stream is fixed across numpy versions
    architecture = ensemble.architecture
    return [
        rng.normal(size=(architecture.network_count, 2, *shape)).astype(np.float32)
        for shape in INPUT_SHAPES[architecture.method]
    ]


def test_numpy_outputs_match_the_release(ensemble):
    outputs = ensemble(*create_inputs(ensemble))
    expected_outputs = RELEASE_OUTPUTS[ensemble.architecture.method]
    for output, expected in zip(outputs, expected_outputs, strict=True):
        assert output.dtype == np.float32
        indices = np.linspace(0, output.size - 1, len(expected)).astype(int)
        assert output.ravel()[indices] == pytest.approx(expected, abs=2e-4)


def test_numpy_and_torch_outputs_agree(ensemble):
    inputs = create_inputs(ensemble)
    torch_outputs = create_trainable_ensemble(ensemble)(*map(torch.from_numpy, inputs))
    for actual, expected in zip(torch_outputs, ensemble(*inputs), strict=True):
        assert actual.dtype == torch.float32
        np.testing.assert_allclose(actual.detach().numpy(), expected, atol=2e-4)


def test_torch_gradients_match_finite_differences(ensemble):
    inputs = [torch.from_numpy(values).double() for values in create_inputs(ensemble)]
    tensors = [
        torch.tensor(value, dtype=torch.float64, requires_grad=True)
        for value in ensemble.parameters.values()
    ]

    def compute_output_sum(*values):
        parameters = dict(zip(ensemble.parameters, values, strict=True))
        return sum(output.sum() for output in Ensemble(ensemble.architecture, parameters)(*inputs))

    assert torch.autograd.gradcheck(compute_output_sum, tensors, eps=1e-7, fast_mode=True)


def test_torch_outputs_stay_on_the_device_of_the_parameters(ensemble):
    inputs = [torch.tensor(values, device="meta") for values in create_inputs(ensemble)]
    outputs = create_trainable_ensemble(ensemble, device="meta")(*inputs)
    assert {output.device.type for output in outputs} == {"meta"}


def test_softmax_does_not_overflow():
    logits = np.array([[1e4, 1e4, 0], [-1e4, -2e4, -2e4]], np.float32)
    assert apply_softmax(logits).tolist() == [[0.5, 0.5, 0], [1, 0, 0]]


def test_normalizing_a_zero_vector_gives_zero():
    assert normalize_vectors(np.zeros(3, np.float32)).tolist() == [0, 0, 0]
