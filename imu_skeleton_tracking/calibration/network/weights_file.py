"""Read and write weights files, and locate the shipped ones.

A file is safetensors. Its metadata holds `format_version`, `method`, the ensemble's `size`, and an
informational `training` record. The version covers the features, the layers and the tensor keys.
"""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from imu_skeleton_tracking.calibration.network.architectures import (
    ARCHITECTURES,
    Ensemble,
    EnsembleSize,
)
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.atomic import write_atomically

FORMAT_VERSION = 1
_MAX_SIZE = EnsembleSize(members=32, width=512, blocks=12, heads=16, head_width=2048)


def get_shipped_weights_path(method: str) -> Path:
    return Path(__file__).parents[1] / "weights" / f"{method}.safetensors"


def write_tensors(
    path: str | Path, tensors: Mapping[str, np.ndarray], metadata: dict[str, str]
) -> None:
    # safetensors copies an array's buffer and ignores its strides.
    contiguous = {key: np.asarray(value, order="C") for key, value in tensors.items()}
    content = save(contiguous, {"format_version": str(FORMAT_VERSION), **metadata})
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def read_tensors(path: str | Path) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """Return the tensors and the metadata of a weights file or a training checkpoint."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file")
    try:
        with safe_open(path, framework="numpy") as file:
            metadata, keys = file.metadata() or {}, file.keys()
            _check_format_version(path, metadata)
            for key in keys:
                if (dtype := file.get_slice(key).get_dtype()) not in ("F16", "F32", "F64"):
                    raise InputError(f"{path}: tensor {key!r} is {dtype}; expected F16, F32 or F64")
            return {key: file.get_tensor(key) for key in keys}, metadata
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path}: damaged, or not a safetensors file: {error}") from error


def save_weights(ensemble: Ensemble, path: str | Path, training: dict[str, object]) -> None:
    """Write numpy parameters as float16, which changes a mounting by hundredths of a degree."""
    metadata = {
        "method": ensemble.architecture.method,
        "size": json.dumps(dataclasses.asdict(ensemble.architecture.size)),
        "training": json.dumps(training),
    }
    tensors = {key: value.astype(np.float16) for key, value in ensemble.parameters.items()}
    write_tensors(path, tensors, metadata)


def load_weights(path: str | Path, method: str) -> Ensemble:
    """Return an ensemble with float32 numpy parameters. Raises `InputError` for a bad file."""
    tensors, metadata = read_tensors(path)
    if metadata.get("method") != method:
        content = f"weights for {metadata['method']!r}" if "method" in metadata else "no weights"
        raise InputError(f"{path}: holds {content}, but the method is {method!r}")
    try:
        architecture = ARCHITECTURES[method](_parse_size(metadata["size"]))
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: damaged: the metadata's `size` is missing or invalid") from error
    expected_shapes = architecture.get_parameter_shapes()
    if {key: value.shape for key, value in tensors.items()} != expected_shapes:
        raise InputError(f"{path}: damaged: the tensors do not match the metadata's `size`")
    parameters = {key: tensors[key].astype(np.float32) for key in expected_shapes}
    if not all(np.isfinite(value).all() for value in parameters.values()):
        raise InputError(f"{path}: damaged: some weights are not finite")
    return Ensemble(architecture, parameters)


def _check_format_version(path: str | Path, metadata: dict[str, str]) -> None:
    if "format_version" not in metadata:
        raise InputError(f"{path}: not a file from `imu-skeleton train`")
    if metadata["format_version"] != str(FORMAT_VERSION):
        raise InputError(
            f"{path}: format version {metadata['format_version']!r}, but this release reads "
            f"{FORMAT_VERSION}. Upgrade imu_skeleton_tracking."
        )


def _parse_size(size_json: str) -> EnsembleSize:
    size = EnsembleSize(**json.loads(size_json))
    pairs = zip(dataclasses.astuple(size), dataclasses.astuple(_MAX_SIZE), strict=True)
    is_in_range = all(type(value) is int and 0 < value <= limit for value, limit in pairs)
    if not is_in_range or size.width % (2 * size.heads):
        raise ValueError(size)
    return size
