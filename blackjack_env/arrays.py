"""Names for the kinds of array that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Booleans = NDArray[np.bool_]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Reals = NDArray[np.floating[Any]]  # float32 or float64

Observations = NDArray[np.int64]  # a row of fields for each table
Masks = NDArray[np.bool_]  # a row for each table, true where an action is legal
