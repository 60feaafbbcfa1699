"""NumPy records, in which compiled code keeps its state, as they are quick to pass to a kernel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Record = Any  # one element of an array of a dtype made by `record`
Records = NDArray[Any]


def record(**fields: Any) -> np.dtype[Any]:
    """Return a dtype whose fields can be read and written as attributes."""
    return np.dtype((np.record, list(fields.items())))
