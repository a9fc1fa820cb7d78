"""Train an ensemble with AdamW, and keep each network's best validation epoch."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from imu_skeleton_tracking.calibration.network.architectures import Ensemble
from imu_skeleton_tracking.calibration.network.weights_file import read_tensors, write_tensors
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.training.config import TrainingConfig
from imu_skeleton_tracking.training.examples import Batch, ExampleSource
from imu_skeleton_tracking.training.parameters import convert_to_numpy, create_trainable_ensemble


class TrainerOptions(NamedTuple):
    validation_batch_count: int = 48
    warmup_fraction: float = 0.03  # of the steps; the learning rate then decays linearly to zero
    weight_decay: float = 0.03
    max_gradient_norm: float = 5.0


TRAINER = TrainerOptions()


class Trainer:
    """Training that can be saved after any epoch, and resumed from there to the same weights."""

    def __init__(
        self,
        config: TrainingConfig,
        ensemble: Ensemble,
        training_source: ExampleSource,
        validation_source: ExampleSource,
    ) -> None:
        """`ensemble` holds the initial numpy parameters, and is not modified."""
        self._config, self._training_source, self._validation_source = (
            config,
            training_source,
            validation_source,
        )
        self._ensemble = create_trainable_ensemble(ensemble)
        self._member_count = ensemble.architecture.size.members
        parameters = self._ensemble.parameters
        self._optimizer = torch.optim.AdamW(
            parameters.values(), betas=(0.9, 0.99), weight_decay=TRAINER.weight_decay, fused=True
        )
        batch_count = min(TRAINER.validation_batch_count, config.steps)
        rng = np.random.default_rng([config.seed, 0])
        self._validation_batches = list(
            validation_source.generate_batches(rng, self._member_count, batch_count)
        )
        self._best_parameters = {name: value.detach().clone() for name, value in parameters.items()}
        self._best_loss = torch.full((ensemble.architecture.network_count,), math.inf)
        self.step = 0

    def run_epoch(self, on_step: Callable[[], object]) -> tuple[float, float]:
        """Returns the mean loss of the networks in training and in validation."""
        batch_count = min(self._config.steps_per_epoch, self._config.steps - self.step)
        rng = np.random.default_rng([self._config.seed, 1 + self.step])
        total_loss = 0.0
        for batch in self._training_source.generate_batches(rng, self._member_count, batch_count):
            total_loss += self._run_step(batch)
            self.step += 1
            on_step()
        return total_loss / batch_count, self._run_validation()

    def get_best_ensemble(self) -> Ensemble:
        """Return numpy parameters, each network's from its epoch of lowest validation loss."""
        if not self._best_loss.isfinite().all():
            raise InputError("training diverged: try a lower --learning-rate")
        return Ensemble(self._ensemble.architecture, convert_to_numpy(self._best_parameters))

    def save_checkpoint(self, path: Path, run_id: str) -> None:
        tensors = {"best_loss": self._best_loss}
        for name, parameter in self._ensemble.parameters.items():
            parts = {"now": parameter.data, "best": self._best_parameters[name]}
            for part, value in (parts | self._optimizer.state[parameter]).items():
                tensors[f"{name}/{part}"] = value
        write_tensors(path, convert_to_numpy(tensors), {"run": run_id, "step": str(self.step)})

    def load_checkpoint(self, path: Path, run_id: str) -> None:
        arrays, metadata = read_tensors(path)
        if metadata.get("run") != run_id:
            raise InputError(
                f"{path}: is from a run with other data or options: {metadata.get('run')}"
            )
        tensors = {key: torch.tensor(value) for key, value in arrays.items()}
        self.step, self._best_loss = int(metadata["step"]), tensors["best_loss"]
        for name, parameter in self._ensemble.parameters.items():
            prefix = f"{name}/"
            parts = {key[len(prefix) :]: tensors[key] for key in tensors if key.startswith(prefix)}
            parameter.data, self._best_parameters[name] = parts.pop("now"), parts.pop("best")
            self._optimizer.state[parameter] = parts

    def _run_step(self, batch: Batch) -> float:
        progress = (self.step + 1) / (self._config.steps + 1)
        warmup_fraction = TRAINER.warmup_fraction
        schedule = min(progress / warmup_fraction, (1 - progress) / (1 - warmup_fraction))
        self._optimizer.param_groups[0]["lr"] = self._config.learning_rate * schedule
        losses = self._training_source.compute_loss(self._ensemble, batch)
        self._optimizer.zero_grad()
        losses.sum().backward()
        _clip_gradients_per_network([value.grad for value in self._ensemble.parameters.values()])
        self._optimizer.step()
        return losses.mean().item()

    @torch.no_grad()
    def _run_validation(self) -> float:
        batch_losses = [
            self._validation_source.compute_loss(self._ensemble, batch)
            for batch in self._validation_batches
        ]
        losses = torch.stack(batch_losses).mean(dim=0)
        is_improved = losses < self._best_loss
        self._best_loss[is_improved] = losses[is_improved]
        for name, value in self._ensemble.parameters.items():
            self._best_parameters[name][is_improved] = value[is_improved]
        return losses.mean().item()


def _clip_gradients_per_network(gradients: list[Tensor]) -> None:
    """One norm over all would couple the networks, which must stay independent."""
    norms = torch.stack([gradient.norm(dim=(1, 2), keepdim=True) for gradient in gradients])
    scale = (TRAINER.max_gradient_norm / norms.norm(dim=0)).clamp(max=1.0)
    for gradient in gradients:
        gradient.mul_(scale)
