import os
import subprocess
import sys

SCRIPT = "from imu_skeleton_tracking.numerics.so3 import norm; print(norm((3.0, 4.0, 0.0)))"


def test_compiling_is_announced_and_happens_once(tmp_path):
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.run(
            [sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True
        )
        for _ in range(2)
    )
    assert first.stdout == second.stdout == "5.0\n"
    assert first.stderr.count("Compiling") == 1 and not second.stderr
