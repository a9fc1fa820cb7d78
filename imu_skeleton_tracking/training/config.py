"""The hyperparameters of a training run, and their defaults."""

from dataclasses import dataclass

DEFAULT_STEPS = {"fused": 18_000, "baseline": 24_000}
DEFAULT_LEARNING_RATE = 3e-3
DEFAULT_GENERATED_PEOPLE = {"fused": 1_500, "baseline": 0}
FINE_TUNING_STEPS = 2_000
FINE_TUNING_LEARNING_RATE = 3e-4


@dataclass(frozen=True)
class TrainingConfig:
    """The field names are keys of the `training` record in weights files and checkpoints."""

    method: str
    steps: int
    learning_rate: float = DEFAULT_LEARNING_RATE
    seed: int = 0
    generated_people: int = 0
    steps_per_epoch: int = 1_000
