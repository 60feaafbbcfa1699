"""The leaderboard of `python -m evaluate`."""

from evaluate.leaderboard.ranking import Leaderboard, leaderboard, rank

__all__ = ["Leaderboard", "leaderboard", "rank"]
