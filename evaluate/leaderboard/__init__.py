"""The leaderboard of `python -m evaluate`."""

from evaluate.leaderboard.board import Leaderboard
from evaluate.leaderboard.ranking import leaderboard

__all__ = ["Leaderboard", "leaderboard"]
