"""A run's learning curve: a line of JSON for each point, with `step` and the TensorBoard tags."""

import json
import os
from pathlib import Path

from pydantic import TypeAdapter

from blackjack_env.errors import InputError
from blackjack_env.files import replacing

CURVE_FILE = "curve.jsonl"

Point = dict[str, float]
_POINT = TypeAdapter(Point)


def read_curve(folder: str | os.PathLike[str]) -> list[Point]:
    """Return the points of a run's learning curve, in order of step.

    Args:
        folder: A run folder, such as `"runs/ppo-twist-0"`.

    Returns:
        A dict for each point, with its `"step"` and its metrics by TensorBoard tag. The list is
        empty if the run has not been scored yet.

    Example:
        >>> with bj.Recorder("mine", "Blackjack-v1") as run:
        ...     result = run.record(1000, "stick-on-17")
        >>> point = bj.read_curve(run.folder)[-1]
        >>> point["step"], round(point["exact/regret"], 4)
        (1000, 0.0327)
    """
    path = Path(folder) / CURVE_FILE
    if not path.exists():
        return []
    points = []
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        if line.strip():
            try:
                point = _POINT.validate_python(json.loads(line))
                points.append(point | {"step": int(point["step"])})
            except (ValueError, KeyError, OverflowError, RecursionError):
                raise InputError(f"{path} is damaged at line {number}. Delete that line.") from None
    return points


def write_curve(folder: Path, points: list[Point]) -> None:
    with replacing(folder / CURVE_FILE) as draft:
        draft.write_text("".join(f"{json.dumps(point)}\n" for point in points))
