"""The leaderboard of `python -m evaluate`."""

from evaluate.leaderboard.board import Leaderboard
from evaluate.leaderboard.ranking import leaderboard, rank

__all__ = ["Leaderboard", "leaderboard", "rank"]
