"""Bulk play: what a policy wins over millions of rounds."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, inf, nan, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.compiled.hashing import MISSING
from blackjack_env.compiled.records import Records
from blackjack_env.compiled.threads import MAX_THREADS
from blackjack_env.engine.asking import Asker, EveryDecision, asker_for
from blackjack_env.engine.lanes import LANE, play_lanes
from blackjack_env.engine.queues import play_in_shares
from blackjack_env.engine.records import table_seeds
from blackjack_env.engine.setup import CompiledMatchup
from blackjack_env.errors import InputError, whole_number
from blackjack_env.matchup import MatchupLike, as_matchup
from blackjack_env.policies import NoExactValue, Policy
from blackjack_env.policies.answers import warn_of_faults
from blackjack_env.rules.layout import Seat

MAX_ROUNDS = 10**13
LANES = 1024
_ROUNDS_IN_A_SHOE = 40  # roughly
_ROUNDS_WORTH_COMPILING = 20_000
_ROUNDS_WORTH_SPECIALISING = 10**7
_STEPS_A_CALL = 4096  # for each lane; short enough to hear Ctrl+C


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """Figures for each round, in units of the smallest bet. A win is a round that nets a gain."""

    _lanes: Records
    _lasting_shoe: bool
    sampled: bool = False
    """Whether the policy was seen to draw its actions at random."""

    @property
    def rounds(self) -> int:
        return int(self._lanes["rounds"].sum())

    @property
    def mean(self) -> float:
        return self._per_round("won")

    @property
    def deviation(self) -> float:
        return sqrt(max(self._per_round("won_squared") - self.mean**2, 0))

    @property
    def standard_error(self) -> float:
        """Of the mean. Rounds from one shoe are related, so there it is taken over whole shoes."""
        if self._lasting_shoe:
            return _error_of_sum(self._luck())
        return self.deviation / sqrt(self.rounds - 1) if self.rounds > 1 else nan

    @property
    def mean_bet(self) -> float:
        return self._per_round("staked")

    @property
    def win_rate(self) -> float:
        return self._per_round("wins")

    @property
    def draw_rate(self) -> float:
        return self._per_round("draws")

    @property
    def loss_rate(self) -> float:
        return 1 - self.win_rate - self.draw_rate

    @property
    def bust_rate(self) -> float:
        return self._per_round("busts")

    @property
    def score(self) -> float:
        """The card counters' SCORE: 10**6 * mean**2 / variance, and negative for a loser."""
        return 1e6 * self.mean * abs(self.mean) / (self.deviation**2 or inf)

    @property
    def n0(self) -> float:
        """The rounds until the expected win equals one deviation; infinite for a loser."""
        return (self.deviation / self.mean) ** 2 if self.mean > 0 else inf

    @property
    def illegal_share(self) -> float:
        """The share of its decisions that were illegal moves, which are played as action 0."""
        return float(self._lanes["illegal"].sum() / self._lanes["decisions"].sum())

    @property
    def missing_share(self) -> float:
        """The share of its decisions that were at observations which its table lacks."""
        return float(self._lanes["missing"].sum() / self._lanes["decisions"].sum())

    def difference(self, other: "Simulation") -> tuple[float, float]:
        """This mean less the other's, and its standard error, given the same seed and rounds."""
        if not np.array_equal(self._lanes["quota"], other._lanes["quota"]):
            raise InputError(
                f"Simulations of {self.rounds:,} and {other.rounds:,} rounds cannot be paired deal "
                "by deal. Run both with the same rules, rounds and seed."
            )
        return self.mean - other.mean, _error_of_sum(self._luck() - other._luck())

    def __add__(self, other: "Simulation") -> "Simulation":
        """Join two parts of one simulation."""
        lanes = np.concatenate([self._lanes, other._lanes])
        return Simulation(lanes, self._lasting_shoe, self.sampled or other.sampled)

    def __repr__(self) -> str:
        return (
            f"Simulation(mean={self.mean:+.6f}, standard_error={self.standard_error:.6f}, "
            f"rounds={self.rounds})"
        )

    def _per_round(self, tally: str) -> float:
        return float(self._lanes[tally].sum()) / self.rounds

    def _luck(self) -> NDArray[np.float64]:
        """How far each lane moved the mean. Lanes are independent of each other."""
        return (self._lanes["won"] - self.mean * self._lanes["rounds"]) / self.rounds


def simulate(
    rules: MatchupLike,
    policy: Any,
    rounds: int = 1_000_000,
    seed: int | None = None,
    *,
    threads: int = 1,
    seat: Seat = "player",
    opponent: Policy | None = None,
    dealer: Policy | None = None,
    progress: Callable[[int], Any] | None = None,
    part: tuple[int, int] = (0, 1),
) -> Simulation:
    """Play `rounds` rounds; with a lasting shoe a few more, as every shoe is played to its end.

    `rules` may be an env or its id, and the policy may sample or have memory. One seed gives every
    policy the same deals, on any number of threads. `progress` is told the rounds played so far.
    `part=(k, n)` plays only the k-th of n parts, which add up to the whole.
    """
    matchup = as_matchup(rules, seat, opponent, dealer).counted_for(policy)
    threads = whole_number("threads", threads, 1, MAX_THREADS)
    rounds = whole_number("rounds", rounds, 1, MAX_ROUNDS)
    policy, game = matchup.adapt(policy), CompiledMatchup(matchup)
    if rounds >= _ROUNDS_WORTH_SPECIALISING:
        play = play_lanes.for_one_rule_set(game.compiled_rules)
    else:
        play = play_lanes.for_job(rounds / _ROUNDS_WORTH_COMPILING)

    def play_out(asker: Asker) -> Simulation:
        tables, lanes = _open_lanes(game, rounds, seed, part)
        while ((lanes["rounds"] < lanes["quota"]) | ~tables["needs_reset"]).any():
            setting = (tables, game.compiled_rules, game.rival, lanes, asker.answers)
            play_in_shares(play, threads, *setting, _STEPS_A_CALL)
            asker.answer_waiting(lanes)
            if progress:
                progress(int(lanes["rounds"].sum()))
        return Simulation(lanes, game.rules.penetration is not None, asker.finish())

    try:
        played = play_out(asker_for(policy, game.layout))
    except NoExactValue:  # it samples, so its answers cannot be kept
        played = play_out(EveryDecision(policy, game.layout, sampling=True))
    warn_of_faults(played.illegal_share, played.missing_share)
    return played


def _open_lanes(
    game: CompiledMatchup, rounds: int, seed: int | None, part: tuple[int, int]
) -> tuple[Records, Records]:
    count = min(LANES, ceil(rounds / _ROUNDS_IN_A_SHOE) if game.rules.penetration else rounds)
    if seed is not None:
        seed = whole_number("seed", seed, 0, 2**128)
    parts = whole_number("The number of parts", part[1], 1, LANES)
    mine = np.array_split(np.arange(count), parts)[whole_number("part", part[0], 0, parts - 1)]
    lanes = np.zeros(len(mine), LANE)
    lanes["quota"] = rounds // count + (mine < rounds % count)
    lanes["answer"] = MISSING
    return game.tables(table_seeds(np.random.default_rng(seed), count)[mine]), lanes


def _error_of_sum(terms: NDArray[np.float64]) -> float:
    return sqrt(len(terms) * terms.var(ddof=1)) if len(terms) > 1 else nan
