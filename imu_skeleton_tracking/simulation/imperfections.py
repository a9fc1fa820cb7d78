"""The IMU error model: bias, bias drift, white noise, scale error and misalignment."""

from dataclasses import dataclass

import numpy as np

from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.simulation.curves import SumOfSinesNoise
from imu_skeleton_tracking.simulation.range_check import check_range


@dataclass(frozen=True)
class Imperfections:
    """Standard deviations per axis. The defaults are those of a calibrated MEMS sensor."""

    accelerometer_bias_m_s2: float = 0.05
    gyroscope_bias_rad_s: float = 0.01
    bias_drift: float = 0.03  # over minutes, as a fraction of the two above
    accelerometer_noise_m_s2_sqrt_hz: float = 0.002
    gyroscope_noise_rad_s_sqrt_hz: float = 0.0003
    scale_error: float = 0.004
    misalignment_rad: float = 0.002
    soft_tissue: float = 1.0  # 1 rotates a thigh's sensor by about 2.5° RMS in walking

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_range(name, value, 0, 5)


IDEAL = Imperfections(0, 0, 0, 0, 0, 0, 0, 0)


class ImuErrorModel:
    """The errors of S sensors, sampled from `Imperfections`."""

    def __init__(self, imperfections: Imperfections, sensor_count: int, seed: int) -> None:
        options, rng = imperfections, np.random.default_rng([seed, 4])
        bias_std = np.repeat([options.accelerometer_bias_m_s2, options.gyroscope_bias_rad_s], 3)
        self.bias = bias_std * np.clip(rng.standard_normal((sensor_count, 6)), -2.5, 2.5)
        gain_std = np.where(np.eye(3), options.scale_error, options.misalignment_rad)
        self._gain = np.eye(3) + gain_std * rng.standard_normal((sensor_count, 2, 3, 3))
        self._drift_std = options.bias_drift * bias_std
        self._drift = SumOfSinesNoise(rng, self.bias.size, 0.0005, 0.005)
        self._noise_density = np.repeat(
            [options.accelerometer_noise_m_s2_sqrt_hz, options.gyroscope_noise_rad_s_sqrt_hz], 3
        )

    def apply_errors(
        self, time_s: Floats, ideal_samples: Floats, rate_hz: float, rng: np.random.Generator
    ) -> Floats:
        """Return measured samples (T, S, 6). The drift is linear, so pass a minute at most."""
        shape = ideal_samples.shape
        samples = (self._gain @ ideal_samples.reshape(*shape[:2], 2, 3, 1)).reshape(shape)
        first_drift, last_drift = self._drift(time_s[[0, -1]]).reshape(2, *self.bias.shape)
        drift = self._drift_std * np.linspace(first_drift, last_drift, len(time_s))
        noise = self._noise_density * np.sqrt(rate_hz) * rng.standard_normal(shape)
        return np.asarray(samples + self.bias + drift + noise)
