import json

import numpy as np
import pytest
from safetensors.numpy import save_file

from imu_skeleton_tracking.calibration.network.weights_file import (
    get_shipped_weights_path,
    load_weights,
    read_tensors,
)
from imu_skeleton_tracking.errors import InputError


@pytest.mark.parametrize(("method", "network_count"), [("fused", 5), ("baseline", 35)])
def test_shipped_weights_are_small_ensembles(method, network_count):
    assert get_shipped_weights_path(method).stat().st_size < 10e6
    assert (
        load_weights(get_shipped_weights_path(method), method).architecture.network_count
        == network_count
    )


def create_size_metadata(**changes):
    size = json.loads(read_tensors(get_shipped_weights_path("fused"))[1]["size"])
    return {"size": json.dumps(size | changes)}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format_version": "2"}, "format version '2'"),
        ({"method": "baseline"}, "holds weights for 'baseline'"),
        ({"size": "{"}, "damaged"),
        (create_size_metadata(width=16), "damaged"),
        (create_size_metadata(blocks=10**9), "damaged"),
        (create_size_metadata(blocks=1), "damaged"),
        (create_size_metadata(heads=2.0), "damaged"),
    ],
)
def test_inconsistent_metadata_is_rejected(tmp_path, changes, cause):
    tensors, metadata = read_tensors(get_shipped_weights_path("fused"))
    save_file(tensors, tmp_path / "w.safetensors", metadata | changes)
    with pytest.raises(InputError, match=f"w.safetensors: {cause}"):
        load_weights(tmp_path / "w.safetensors", "fused")


def test_missing_foreign_or_corrupt_file_is_rejected(tmp_path):
    tensors, metadata = read_tensors(get_shipped_weights_path("fused"))
    save_file(tensors, tmp_path / "foreign")
    save_file(tensors | {"context.bias": np.zeros(1, np.int8)}, tmp_path / "integer", metadata)
    tensors["context.bias"][0] = np.nan
    save_file(tensors, tmp_path / "nan", metadata)
    (tmp_path / "truncated").write_bytes(get_shipped_weights_path("fused").read_bytes()[:50_000])
    causes = {
        "none": "no such file",
        "foreign": "not a file from",
        "nan": "finite",
        "integer": "'context.bias' is I8",
        "truncated": "damaged",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            load_weights(tmp_path / name, "fused")
