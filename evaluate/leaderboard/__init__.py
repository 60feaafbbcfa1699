"""The leaderboard of `python -m evaluate`."""

from evaluate.leaderboard.ranking import leaderboard
from evaluate.leaderboard.report import Leaderboard

__all__ = ["Leaderboard", "leaderboard"]
