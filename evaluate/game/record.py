"""A person's recorded play, scored as an agent's would be."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from math import nan, sqrt
from pathlib import Path

import numpy as np

from blackjack_env import InputError, Rules
from blackjack_env.solver.problem import TIE
from blackjack_env.solver.shoe.fresh import FreshShoeAdvice
from evaluate.game import database

# The rounds of the keyboard's one player against the scripted dealer.
_OWN_ROUNDS = "rounds JOIN records ON records.id = record AND dealer = '' AND player = 0"
_PLAYED_RULES = f"SELECT rules FROM {_OWN_ROUNDS} GROUP BY rules ORDER BY max(rounds.id) DESC"
_TOTALS = f"""
    WITH scored AS (
        SELECT reward, bust, count(action) AS decisions,
            bet * total(cost(observation, offered, action)) AS cost,
            total(cost(observation, offered, action) <= {TIE}) AS best
        FROM {_OWN_ROUNDS} LEFT JOIN decisions ON round = rounds.id
        WHERE rules = ? GROUP BY rounds.id)
    SELECT count(*) AS rounds, sum(decisions) AS decisions, sum(best) AS best,
        avg(cost) AS cost, avg(cost * cost) AS cost_squared,
        avg(reward) AS reward, avg(reward * reward) AS reward_squared,
        avg(reward > 0) AS wins, avg(reward = 0) AS draws, avg(reward < 0) AS losses,
        avg(bust) AS busts
    FROM scored"""


@dataclass(frozen=True)
class HumanEstimate:
    """Figures for each round, in bets. A standard error is NaN until there are two rounds."""

    rounds: int
    decisions: int
    """Those that offered a choice, bets aside."""
    regret: float
    """The expected value given away. On a lasting shoe it is measured by fresh-shoe values."""
    regret_standard_error: float
    best_share: float
    mean: float
    """What was really won."""
    standard_error: float
    win_rate: float
    draw_rate: float
    loss_rate: float
    bust_rate: float


def human_estimate(rules: Rules, scores_path: Path | None = None) -> HumanEstimate:
    """Score the rounds played under these rules.

    What each decision gave away, added up over a round, averages to the regret. It leaves out the
    luck of the cards, so it needs far fewer rounds than the winnings do.
    """
    path = database.scores_path(scores_path)
    if rules not in played_rules(path):
        raise InputError(f"{path} has no round of {rules}. Play some: python -m evaluate.play.")
    advice = FreshShoeAdvice(rules)

    def cost(observation: str | None, offered: str, action: int) -> float | None:
        if observation is None:  # a round with no decision
            return None
        values = advice.action_values(np.array(json.loads(observation)))
        return float(values[json.loads(offered)].max() - values[action])

    with _reading(path) as connection:
        connection.create_function("cost", 3, cost, deterministic=True)
        return _estimate(connection.execute(_TOTALS, [database.rules_key(rules)]).fetchone())


def played_rules(scores_path: Path | None = None) -> list[Rules]:
    """The rule sets that `human_estimate` can score, the last one played coming first."""
    path = database.scores_path(scores_path)
    if not path.exists():
        return []
    with _reading(path) as connection:
        return [Rules(**json.loads(key)) for (key,) in connection.execute(_PLAYED_RULES)]


@contextmanager
def _reading(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(database.connect(path)) as connection:
            yield connection
    except database.FAULTS as fault:
        raise InputError(
            f"Cannot read the score file {path}: {database.describe_fault(fault)}. "
            "Restore it, or name another with --scores."
        ) from None


def _estimate(totals: sqlite3.Row) -> HumanEstimate:
    rounds, decisions = totals["rounds"], totals["decisions"]

    def standard_error(of: str) -> float:
        variance = max(totals[f"{of}_squared"] - totals[of] ** 2, 0)
        return sqrt(variance / (rounds - 1)) if rounds > 1 else nan

    return HumanEstimate(
        rounds,
        decisions,
        regret=totals["cost"],
        regret_standard_error=standard_error("cost"),
        best_share=totals["best"] / decisions if decisions else nan,
        mean=totals["reward"],
        standard_error=standard_error("reward"),
        win_rate=totals["wins"],
        draw_rate=totals["draws"],
        loss_rate=totals["losses"],
        bust_rate=totals["busts"],
    )
