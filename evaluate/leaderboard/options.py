"""How a leaderboard is made. The flags of the command are the keywords in Python."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from blackjack_env import InputError
from blackjack_env.errors import whole_number
from blackjack_env.matchup import Matchup
from blackjack_env.simulation import MAX_ROUNDS
from evaluate.cli import Count, OptionalCount, Switch, flag
from evaluate.scoring import MatchupFlags
from evaluate.workers.cluster import worker_count

ROUNDS_BESIDE_EXACT = 10**6
ROUNDS_ALONE = 10**7
REGRET_ROUNDS = 20_000
ROUNDS_OF_PERFECT = 20_000
ROUNDS_ONE_BY_ONE = 100_000  # of a submission that must be sent each observation by itself
SECONDS_BESIDE_EXACT, SECONDS_ALONE = 60, 600
MAX_SECONDS = 10**6


@dataclass(frozen=True, kw_only=True)
class Options(MatchupFlags):
    rounds: Annotated[OptionalCount, flag()] = None
    """Rounds to simulate for each policy: 1e6, or 1e7 where no exact value exists."""
    regret_rounds: Annotated[OptionalCount, flag()] = None
    """On a lasting shoe, rounds to value for each policy's regret: 2e4, or 0 for none."""
    seed: Count = 0
    """Picks the deals, which are the same for every policy."""
    worst_dealer: Switch = False
    """In the twist games, also score each player against the dealer who hurts it most."""
    bankroll: Count = 1000
    """The money, in bets of 1, that the risk of ruin is worked out for."""
    scores: Annotated[Path | None, flag("PATH")] = None
    """The game's score file that `human` is read from, if not the usual one."""
    time_limit: Annotated[float | None, flag("SECONDS")] = None
    """For each submission: 60, or 600 with no exact value. Its code is run, in no sandbox."""
    workers: Annotated[OptionalCount, flag()] = None
    """Threads, or submissions at once: one for each core. Any number gives the same results."""
    scheduler: Annotated[str | None, flag("ADDRESS")] = None
    """Simulate on this Dask cluster instead, with the same results."""

    def check(self) -> None:
        super().check()
        if self.rounds is not None:
            whole_number("--rounds", self.rounds, 1, MAX_ROUNDS)
        if self.regret_rounds is not None:
            whole_number("--regret-rounds", self.regret_rounds, 0, MAX_ROUNDS)
        limit = self.time_limit
        if limit is not None and not (isinstance(limit, int | float) and 0 < limit <= MAX_SECONDS):
            raise InputError(f"--time-limit must be over 0 and at most {MAX_SECONDS:,} seconds.")
        whole_number("--seed", self.seed, 0, 2**64 - 1)
        whole_number("--bankroll", self.bankroll, 1, 10**12)
        worker_count(self.workers)

    def rounds_for(self, matchup: Matchup, solves_each_move: bool = False) -> int:
        rounds = int(self.rounds or (ROUNDS_BESIDE_EXACT if matchup.exact else ROUNDS_ALONE))
        if solves_each_move:
            return min(rounds, max(ROUNDS_OF_PERFECT, self.regret_rounds_for(matchup)))
        return rounds

    def regret_rounds_for(self, matchup: Matchup) -> int:
        if matchup.rules.penetration is None:
            return 0
        usual = min(REGRET_ROUNDS, self.rounds_for(matchup))
        return usual if self.regret_rounds is None else int(self.regret_rounds)

    def time_limit_for(self, matchup: Matchup) -> float:
        return self.time_limit or (SECONDS_BESIDE_EXACT if matchup.exact else SECONDS_ALONE)
