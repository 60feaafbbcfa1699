"""The metrics of one point on a learning curve."""

from blackjack_env import Policy, Simulation, simulate
from blackjack_env.matchup import Matchup
from blackjack_env.solver import solve

Z_95 = 1.959964  # a 95% interval reaches this many standard errors either way
_ROUNDS_BESIDE_EXACT = 100_000
_ROUNDS_ALONE = 1_000_000
_SEED = 2**64  # far from any seed that a learner is given


class Scorer:
    """Measures policies in one matchup, each on the same deals, so that a curve is smooth."""

    def __init__(self, matchup: Matchup, rounds: int | None = None) -> None:
        self._matchup = matchup
        self._best = solve(matchup) if matchup.exact else None
        usual = _ROUNDS_BESIDE_EXACT if self._best else _ROUNDS_ALONE
        self._rounds = usual if rounds is None else rounds

    def measure(self, policy: Policy) -> dict[str, float]:
        """The figures, by TensorBoard tag. Those under `exact/` are there only if they exist."""
        played = simulate(self._matchup, policy, self._rounds, _SEED)
        figures = simulated_figures(played, betting=not self._matchup.rules.solvable)
        tagged = {f"simulated/{name}": figure for name, figure in figures.items()}
        if self._best is None:
            return tagged
        assessment = self._best.assess(policy)
        return tagged | {
            "exact/expected_return": assessment.expected_return,
            "exact/optimal_return": self._best.expected_return,
            "exact/regret": assessment.regret,
            "exact/best_share": assessment.best_share,
        }


def simulated_figures(played: Simulation, betting: bool) -> dict[str, float]:
    """What play shows of a policy; with `betting`, also what a card counter asks for."""
    names = ["mean", "standard_error", "win_rate", "draw_rate", "loss_rate", "bust_rate"]
    if not betting:
        return {name: getattr(played, name) for name in names}
    figures = {name: getattr(played, name) for name in (*names, "deviation", "mean_bet", "score")}
    return figures | {"mean_per_unit_bet": played.mean / played.mean_bet}
