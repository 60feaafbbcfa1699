"""Words that the leaderboard and the charts share."""

from agents.runs.run import Run
from blackjack_env import Rules
from blackjack_env.matchup import Matchup

Z_95 = 1.959964  # a 95% interval reaches this many standard errors either way


def caveat(source: object, run: Run | None, matchup: Matchup) -> str | None:
    """What a reader must be told where a policy's name alone would mislead."""
    word = source.strip().lower() if isinstance(source, str) else None
    if word == "latest" and run:
        return str(run.folder)
    if word == "basic" and matchup.rules != Rules.preset("vegas"):
        return "vegas chart"
    if word != "optimal":
        return None
    if matchup.seat == "dealer":
        return None if matchup.rival_name == "optimal" else "v optimal"
    if matchup.rival is not None:
        return "v scripted"
    return None if matchup.exact else "fresh shoe"


def with_note(name: str, note: str | None) -> str:
    return f"{name} ({note})" if note else name
