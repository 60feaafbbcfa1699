"""Measures a policy, to give one point on a learning curve."""

import warnings
from collections.abc import Callable
from math import inf, sqrt
from time import monotonic
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from blackjack_env.arrays import Masks, Observations
from blackjack_env.matchup import Matchup
from blackjack_env.policies import AdaptedPolicy, NoExactValue, Policy, PolicyWarning
from blackjack_env.regret import shoe_regret
from blackjack_env.runs.curve import Point
from blackjack_env.simulation import Simulation, simulate
from blackjack_env.solver import solve

Z_95 = 1.959964  # a 95% interval reaches this many standard errors either way
_SEED = 2**64  # far from any seed that a learner is given
_ROUNDS_BESIDE_EXACT = 100_000
_ROWS_AT_ONCE = 16_384  # a critic is asked in batches, as a game can have millions of observations
_FEWEST_ROUNDS, _MOST_ROUNDS = 10_000, 1_000_000  # simulated if the game has no exact value
_STEPS_A_ROUND = 400  # a point simulates one round for every so many steps in the whole run

# When a shoe lasts for several rounds, regret is estimated: from how many rounds, and how often.
_FEWEST_VALUED, _ROUNDS_A_VALUED_ROUND = 1500, 200
_FEWEST_SECONDS_BETWEEN, _SHARE_OF_THE_TIME = 20, 0.05


class Scorer:
    """Measures policies in one game, always on the same deals, so that a curve is smooth.

    Where no exact value exists, the number of rounds simulated grows with the run's `steps`. That
    keeps scoring a small share of the training time.
    """

    def __init__(
        self, matchup: Matchup, rounds: int | None = None, steps: int | None = None
    ) -> None:
        self._matchup, self._game = matchup, matchup.native
        self._best = solve(self._game) if matchup.exact else None
        affordable = max(steps // _STEPS_A_ROUND, _FEWEST_ROUNDS) if steps else _MOST_ROUNDS
        usual = _ROUNDS_BESIDE_EXACT if self._best else min(affordable, _MOST_ROUNDS)
        self._rounds = usual if rounds is None else rounds
        self._has_warned = False
        self._next_shoe_regret = monotonic() + _FEWEST_SECONDS_BETWEEN
        self._shoe_seconds: list[float] = []

    def measure(self, policy: Any, final: bool = False) -> Point:
        """Score a policy of any form, and return its metrics by TensorBoard tag.

        The `exact/` metrics are included only if they can be computed. When the shoe lasts for
        several rounds, regret is slow to estimate, so it is included only now and then, and if
        `final` is set.
        """
        policy = self._matchup.adapt(policy)
        with warnings.catch_warnings(action="ignore", category=PolicyWarning):  # logged as metrics
            played = simulate(self._game, policy, self._rounds, _SEED)
        metrics = simulated_metrics(played, betting=not self._game.rules.solvable)
        metrics |= {"illegal_share": played.illegal_share, "missing_share": played.missing_share}
        if played.episodes:  # the game has a goal, and `mean` is the share of episodes reaching it
            steps = played.decisions / played.episodes
            metrics |= {"episode_steps": steps, "mean_bet": played.mean_bet}
        return _tagged("simulated", metrics) | self._exact(policy) | self._shoe(policy, final)

    def critic_error(
        self,
        values: Callable[[Observations, Masks], ArrayLike],
        policy: Policy,
        discount: float = 1.0,
    ) -> Point:
        """Return the RMS error and the bias of a critic's `values`, against the policy's true ones.

        Each state is weighted by how often the policy visits it. The result is empty if the game
        cannot be solved exactly.
        """
        if (best := self._best) is None:
            return {}
        with warnings.catch_warnings(action="ignore", category=PolicyWarning):
            truth = best.assess(policy)
            exact = truth.state_values(best.observations, discount)
        parts = (slice(at, at + _ROWS_AT_ONCE) for at in range(0, len(best.masks), _ROWS_AT_ONCE))
        estimates = np.concatenate([values(best.observations[it], best.masks[it]) for it in parts])
        errors = estimates - exact
        shares = truth.visits / truth.visits.sum()
        metrics = {"critic_rms_error": sqrt(shares @ errors**2), "critic_bias": shares @ errors}
        return _tagged("exact", metrics)

    def sampling_regret(self, policy: Policy) -> Point:
        """Return the exact regret of the action probabilities with which a learner explores."""
        if self._best is None:
            return {}
        with warnings.catch_warnings(action="ignore", category=PolicyWarning):
            return {"exact/sampling_regret": self._best.assess(policy).regret}

    def _exact(self, policy: AdaptedPolicy) -> Point:
        if (best := self._best) is None:
            return {}
        try:
            with warnings.catch_warnings(action="ignore", category=PolicyWarning):
                assessment = best.assess(policy)
        except NoExactValue as reason:
            if not self._has_warned:
                message = f"The curve has only simulated metrics. {reason}"
                warnings.warn(message, PolicyWarning, stacklevel=4)
            self._has_warned = True
            return {}
        return {
            "exact/expected_return": assessment.expected_return,
            "exact/optimal_return": best.expected_return,
            "exact/regret": assessment.regret,
            "exact/best_share": assessment.best_share,
        }

    def _shoe(self, policy: AdaptedPolicy, final: bool) -> Point:
        if not self._game.rules.penetration or not (final or monotonic() > self._next_shoe_regret):
            return {}
        rounds = max(self._rounds // _ROUNDS_A_VALUED_ROUND, _FEWEST_VALUED)
        start = monotonic()
        found = shoe_regret(self._game, policy, rounds if final else _FEWEST_VALUED, _SEED)
        self._shoe_seconds.append(monotonic() - start)
        # The first time also builds the solver, so it says little of the next.
        pause = min(self._shoe_seconds[1:], default=0) / _SHARE_OF_THE_TIME
        self._next_shoe_regret = monotonic() + max(pause, _FEWEST_SECONDS_BETWEEN)
        metrics = {
            "regret": found.regret,
            "regret_standard_error": found.standard_error,
            "bet_regret": found.bet_regret,
            "bet_regret_standard_error": found.bet_standard_error,
            "play_regret": found.play_regret,
            "play_regret_standard_error": found.play_standard_error,
            "left_out_share": found.left_out_share,
        }
        return _tagged("shoe", metrics)


def _tagged(group: str, metrics: Point) -> Point:
    return {f"{group}/{name}": float(metric) for name, metric in metrics.items()}


def simulated_metrics(played: Simulation, betting: bool) -> dict[str, float]:
    """Return a simulation's main figures. With `betting`, add those that card counters use."""
    names = ["mean", "standard_error", "win_rate", "draw_rate", "loss_rate", "bust_rate"]
    if not betting:
        return {name: getattr(played, name) for name in names}
    metrics = {name: getattr(played, name) for name in (*names, "deviation", "mean_bet", "score")}
    return metrics | {"mean_per_unit_bet": played.mean / (played.mean_bet or inf)}
