"""The interface between the training loop and a method's data and loss."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from torch import Tensor

from imu_skeleton_tracking.calibration.network.architectures import Ensemble

# Each tensor's first axis is the network, and its second the example.
type Batch = tuple[Tensor, ...]


class ExampleSource(Protocol):
    def generate_batches(
        self, rng: np.random.Generator, member_count: int, batch_count: int
    ) -> Iterator[Batch]:
        """Yield batches whose examples are ordered differently for each network."""

    def compute_loss(self, ensemble: Ensemble, batch: Batch) -> Tensor:
        """Return each network's mean negative log-likelihood (N,)."""
