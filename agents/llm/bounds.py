"""Bounds on a model's regret, from its answers to the most common decisions alone."""

import warnings

import numpy as np

from agents.llm.model import Query
from agents.llm.policy import as_played, open_model
from blackjack_env import InputError
from blackjack_env.arrays import Floats, Masks
from blackjack_env.llm import caveat_on_replies
from blackjack_env.matchup import MatchupLike, as_matchup
from blackjack_env.policies import PolicyWarning
from blackjack_env.solver import Solution, solve


def regret_bounds(name: str, rules: MatchupLike, coverage: float = 0.99) -> tuple[float, float]:
    """Return bounds on a language model's regret, from fewer questions than a full score needs.

    The model is asked only about the most common decisions. An unreadable reply counts as a
    decision that was not asked, and so widens the bounds. If no reply is readable, this raises
    `InputError`.

    Args:
        name: The model, as `"hf:NAME"` or `"openai:NAME"`.
        rules: A preset's name, a TOML file, a `Rules`, an env or an env's id.
        coverage: The share of best play's decisions that the questions must cover.

    Returns:
        The regret if the model makes the best move in every other decision, and the regret if it
        makes the worst.

    Example:
        >>> from agents.llm.bounds import regret_bounds
        >>> low, high = regret_bounds("openai:my-model", "vegas", coverage=0.95)  # doctest: +SKIP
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
    probabilities = np.array(model.probabilities(questions))
    move_shares = probabilities.sum(axis=1)
    if not move_shares.any():
        raise InputError(
            f"None of the {len(asked):,} replies of {name} names a move, so they say nothing of "
            f"its regret. Read them in {model.path}."
        )
    if caveat := caveat_on_replies(model.why_not_exact, move_shares.mean()):
        warnings.warn(f"{name}: {caveat}.", PolicyWarning, stacklevel=2)
    table, unknown = optimal.chances.copy(), has_choice.copy()
    table[asked], unknown[asked] = as_played(probabilities), move_shares == 0
    return _extreme_regret(best, table, unknown, 1), _extreme_regret(best, table, unknown, -1)


def _extreme_regret(best: Solution, table: Floats, unknown: Masks, sign: int) -> float:
    """Return the lowest regret that a partly known policy can have, or the highest if `sign` is -1.

    `table` holds the policy's action probabilities. Policy iteration fills in the `unknown` rows,
    where the model gave no answer.
    """
    table, regret = table.copy(), sign * np.inf
    while sign * (regret - (assessment := best.assess(table)).regret) > 1e-12:
        values, regret = assessment.action_values(best.observations), assessment.regret
        moves = np.where(best.masks, sign * values, -np.inf).argmax(axis=1)
        table[unknown] = np.eye(table.shape[1])[moves[unknown]]
    return regret
