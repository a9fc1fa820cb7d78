"""Array type names for annotations. Docstrings give the shapes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Codes = NDArray[np.int8]
type Flags = NDArray[np.bool_]

# One element of a structured array. Kernels read its fields as attributes. From Python it is
# passed as an array of one, which numba dispatches twenty times faster than the record itself.
type Record = Any
