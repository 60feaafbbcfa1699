"""NumPy records, in which compiled code keeps its state: passing one to a kernel costs least."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Record = Any  # one element of an array of a dtype made by `record`
Records = NDArray[Any]


def record(**fields: Any) -> np.dtype[Any]:
    """A dtype whose fields are attributes."""
    return np.dtype((np.record, list(fields.items())))
