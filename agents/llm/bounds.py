"""A paid model's regret from its answers to the commonest decisions alone."""

import numpy as np

from agents.llm.model import Query
from agents.llm.policy import as_played, open_model
from blackjack_env import InputError
from blackjack_env.arrays import Floats, Masks
from blackjack_env.matchup import MatchupLike, as_matchup
from blackjack_env.solver import Solution, solve


def regret_bounds(name: str, rules: MatchupLike, coverage: float = 0.99) -> tuple[float, float]:
    """Its regret if it makes the best moves wherever it was not asked, and if it makes the worst.

    It is asked about the fewest observations that carry `coverage` of best play's decisions.
    """
    if not 0 < coverage <= 1:
        raise InputError(f"coverage must be over 0 and at most 1, not {coverage}.")
    matchup = as_matchup(rules).native
    best = solve(matchup)
    optimal, has_choice = best.assess(best.policy), best.masks.sum(axis=1) > 1
    visits = optimal.visits * has_choice
    commonest = np.argsort(-visits, kind="stable")
    covered = visits[commonest].cumsum()
    asked = commonest[: covered.searchsorted(coverage * covered[-1]) + 1]

    model = open_model(name)
    questions = Query.each(matchup.text, best.observations[asked], best.masks[asked])
    model.announce(questions)
    table, unasked = optimal.chances.copy(), has_choice.copy()
    table[asked], unasked[asked] = as_played(np.array(model.probabilities(questions))), False
    return _filled_in(best, table, unasked, 1), _filled_in(best, table, unasked, -1)


def _filled_in(best: Solution, table: Floats, unasked: Masks, sign: int) -> float:
    """Policy iteration on the unasked rows, for the highest return or, with -1, the lowest."""
    table, regret = table.copy(), sign * np.inf
    while sign * (regret - (assessment := best.assess(table)).regret) > 1e-12:
        values, regret = assessment.action_values(best.observations), assessment.regret
        moves = np.where(best.masks, sign * values, -np.inf).argmax(axis=1)
        table[unasked] = np.eye(table.shape[1])[moves[unasked]]
    return regret
