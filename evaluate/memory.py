"""The memory benchmark, which ranks card counters by SCORE: 10⁶ × mean² / variance of a round.

Every player is dealt the same shoes. The solver values its bets and moves, so the luck of a single
round does not enter the result.
"""

import json
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass
from math import sqrt
from typing import Annotated, Any

import numpy as np
import tyro

from agents.loading import load_policy
from blackjack_env.arrays import Floats
from blackjack_env.matchup import Matchup, MatchupLike, as_matchup
from blackjack_env.output.progress import progress_bar
from blackjack_env.output.text_tables import grid, heading, paragraph, show
from blackjack_env.policies.protocols import errors_named
from blackjack_env.regret import ShoeRegret, shoe_regret
from blackjack_env.runs.run import find_run
from blackjack_env.runs.scorer import Z_95
from evaluate.cli import Count, Switch, flag, read_flags, short_errors
from evaluate.scoring import is_name

ROUNDS, SEED = 50_000, 1  # as used for docs/results.md


@dataclass(frozen=True)
class Row:
    """One player's results. Each `..._margin` is half the width of a 95% confidence interval."""

    player: str
    score: float
    score_margin: float
    gain: float
    """The player's SCORE minus the baseline's, compared shoe by shoe."""
    gain_margin: float
    win: float
    """The expected winnings of a round."""
    win_margin: float
    play_regret: float
    """What the player's moves lose in a round, compared with the best moves at the same bets."""
    play_regret_margin: float

    def cells(self) -> list[str]:
        return [
            self.player,
            f"{self.score:.1f} ± {self.score_margin:.1f}",
            f"{self.gain:+.1f} ± {self.gain_margin:.1f}" if self.gain_margin else "",
            f"{self.win:+.4f} ± {self.win_margin:.4f}",
            f"{self.play_regret:.4f} ± {self.play_regret_margin:.4f}",
        ]

    def __str__(self) -> str:
        return "{}: SCORE {}, gain {}, win {}, play regret {}".format(*self.cells())


def memory_benchmark(
    players: Mapping[str, Any],
    level: MatchupLike = "memory-hard",
    baseline: str = "hi-lo",
    rounds: int = ROUNDS,
    seed: int = SEED,
) -> list[Row]:
    """Measure how well policies count cards, on the same shoes as a baseline.

    The measure is SCORE: 10⁶ × mean² / variance of a round's winnings, and negative for a policy
    that loses. It is high for a policy that wins much for the risk that it takes.

    Args:
        players: The policies to measure, keyed by a label. Each may be a policy in any form, or a
            name that `load_policy` takes.
        level: `"memory-easy"`, `"memory-medium"` or `"memory-hard"`; or other rules with a lasting
            shoe; or the env that the policies were made for.
        baseline: The policy that the others are compared with: a label in `players`, or a name.
        rounds: The number of rounds whose moves are valued. Four times as many have their bets
            valued.
        seed: Seeds the shoes. The published results use the default `rounds` and `seed`.

    Returns:
        A row for each player, with the baseline's last. A row has the `player`, its `score`, its
        `gain` in SCORE over the baseline, its expected `win` in a round and its `play_regret`. Each
        figure has a 95% margin of error, such as `score_margin`.

    Example:
        >>> from evaluate.memory import memory_benchmark
        >>> rows = memory_benchmark({"flat bets": "basic"}, "memory-easy", rounds=100)
        >>> [row.player for row in rows], rows[0].gain < 0
        (['flat bets', 'hi-lo'], True)
    """
    matchup, results = as_matchup(level), {}
    players = {name: it for name, it in players.items() if name != baseline} | {
        baseline: players.get(baseline, baseline)
    }
    policies = {}
    for name, player in players.items():
        with errors_named(name):
            policy = load_policy(player, matchup) if is_name(player) else matchup.adapt(player)
        counting = matchup.shown_to(policy).rules.counting
        policies[name + f" (shown {counting})" * (counting != matchup.rules.counting)] = policy
    with progress_bar("Valuing", len(policies)) as show_progress:
        for name, policy in policies.items():
            with errors_named(name):
                results[name] = shoe_regret(matchup, policy, rounds, seed)
            show_progress(len(results))
    *_, base = estimates = [_Score(result) for result in results.values()]
    return [score.row(name, base) for name, score in zip(results, estimates, strict=True)]


class _Score:
    """Computes a player's SCORE (10⁶ × mean² / variance of a round) and its sampling error.

    The error is kept shoe by shoe, by the delta method, so that two players who were dealt the same
    shoes can be compared closely.
    """

    def __init__(self, result: ShoeRegret) -> None:
        self._result, variance = result, result.deviation**2 or np.inf  # 0 if it never plays
        self.value = 1e6 * result.expected_return * abs(result.expected_return) / variance
        rounds, *totals = result.by_shoe
        wins, squares = ((it - rounds * it.sum() / rounds.sum()) / rounds.sum() for it in totals)
        slope = 2e6 * abs(result.expected_return) / variance
        self.errors: Floats = slope * wins - self.value / variance * squares
        # The rest of the error comes from valuing only some bets exactly, and belongs to no shoe.
        self.unpaired_variance = slope**2 * max(result.return_standard_error**2 - wins @ wins, 0)

    def row(self, name: str, base: "_Score") -> Row:
        result, gaps = self._result, self.errors - base.errors
        unpaired = 0 if base is self else self.unpaired_variance + base.unpaired_variance
        return Row(
            name,
            score=self.value,
            score_margin=Z_95 * sqrt(self.errors @ self.errors + self.unpaired_variance),
            gain=self.value - base.value,
            gain_margin=Z_95 * sqrt(gaps @ gaps + unpaired),
            win=result.expected_return,
            win_margin=Z_95 * result.return_standard_error,
            play_regret=result.play_regret,
            play_regret_margin=Z_95 * result.play_standard_error,
        )


@dataclass(frozen=True, kw_only=True)
class LevelFlags:
    rules: Annotated[str | None, flag("LEVEL")] = None
    """memory-easy, memory-medium, memory-hard, or an env's id. The default is the game that the run
    was trained on, or else memory-hard."""
    allow_code: Annotated[Switch, flag(name="run-code-from-zip")] = False
    """Load a bare Stable-Baselines3 .zip, which runs any code that is in the file."""
    seed: Count = SEED
    """The random seed of the shoes."""

    def load(self, *names: str) -> tuple[Matchup, dict[str, Any]]:
        """Return the game that the flags ask for, and the named policies loaded for that game."""
        games = (run.config.rules for run in map(find_run, names) if run)
        level = as_matchup(self.rules or next(games, "memory-hard"))
        return level, {name: load_policy(name, level, allow_code=self.allow_code) for name in names}


@dataclass(frozen=True, kw_only=True)
class BenchmarkFlags(LevelFlags):
    """Measure how well policies count cards, by SCORE: 1e6 x mean squared / variance of a round.

    With the default --rounds and --seed, the figures can be compared with the published results.
    """

    policies: Annotated[tyro.conf.Positional[tuple[str, ...]], flag("POLICY...")] = ("latest",)
    """Run folders, file.py:name, or any other name that python -m evaluate takes."""
    baseline: Annotated[str, flag("POLICY")] = "hi-lo"
    """The policy that the others are compared with. The default is hi-lo."""
    rounds: Count = ROUNDS
    """The number of rounds whose moves are valued. Four times as many have their bets valued."""
    json: Switch = False
    """Print the rows as JSON."""


@short_errors()
def main(arguments: Sequence[str] | None = None) -> None:
    flags = read_flags(BenchmarkFlags, "python -m evaluate.memory", arguments)
    with redirect_stdout(sys.stderr):  # a user's policy may print
        level, players = flags.load(*flags.policies, flags.baseline)
        rows = memory_benchmark(players, level, flags.baseline, flags.rounds, flags.seed)
    if flags.json:
        print(json.dumps(list(map(asdict, rows)), indent=2))
        return
    titles = ["player", "SCORE", f"less {flags.baseline}'s", "win a round", "play regret"]
    note = "Each ± is a 95% interval. The SCOREs are compared shoe by shoe, on the same shoes."
    show([heading(str(level)), grid(titles, map(Row.cells, rows)), paragraph(note)])


if __name__ == "__main__":
    main()
