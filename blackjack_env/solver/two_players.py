"""The game in which the dealer is an agent too: its equilibrium, and a policy's exploitability."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from blackjack_env.arrays import Floats
from blackjack_env.errors import InputError
from blackjack_env.game_graph.graph import node_reach
from blackjack_env.game_graph.observations import ObservedGraph, duel_graph, duel_observations
from blackjack_env.layout import Seat, layout_of, other_seat
from blackjack_env.matchup import Matchup, MatchupLike, as_matchup
from blackjack_env.policies import AdaptedPolicy, Policy, TablePolicy, adapt, tabulate
from blackjack_env.policies.interface import Interface
from blackjack_env.rules import Rules
from blackjack_env.solver.solution import Solution, expected_return, solve

MAX_GAP = 1e-8  # allowed between the returns of the two best replies, which bound the value
_ROUNDING = 1e-9  # probabilities below this are the linear program's noise
_TREMBLE = 1e-6


@dataclass(frozen=True)
class Equilibrium:
    """A policy for each seat, such that neither seat gains by changing its own.

    Attributes:
        value: The player's expected return in a round. The dealer's is its negative.
        player: The player's policy, which gives each action's probability.
        dealer: The dealer's policy, in the same form.
    """

    value: float
    player: AdaptedPolicy
    dealer: AdaptedPolicy


def equilibrium(rules: MatchupLike = "twist") -> Equilibrium:
    """Find the Nash equilibrium of a game in which the dealer is an agent too.

    Args:
        rules: A preset's name, a TOML file, a `Rules`, an env or an env's id. The dealer must take
            turns, and the shoe must be endless.

    Returns:
        An `Equilibrium`, whose value is exact to 1e-8.

    Example:
        >>> from blackjack_env.solver import equilibrium
        >>> round(equilibrium("twist").value, 4)
        -0.0025
    """
    return _equilibrium(_solvable(as_matchup(rules).rules))


def exploitability(rules: MatchupLike, player: Any = None, dealer: Any = None) -> float:
    """Return how much a rival who knows a policy can win from it, beyond the value of the game.

    Args:
        rules: A preset's name, a TOML file, a `Rules`, an env or an env's id. Given an env, the
            policies are shown its observations.
        player: The player's policy, in any form.
        dealer: The dealer's policy, in any form. Give either policy, or both.

    Returns:
        The loss in a round, which is 0 at an equilibrium. For two policies, the mean of their two
        losses.

    Example:
        >>> from blackjack_env.solver import exploitability
        >>> round(exploitability("twist", player="stick-on-17"), 4)
        0.0282
    """
    matchup = as_matchup(rules)
    _solvable(matchup.rules)
    if player is not None and dealer is not None:
        worst = worst_return(matchup, "player", player) + worst_return(matchup, "dealer", dealer)
        return -worst / 2
    if player is not None:
        return equilibrium(matchup).value - worst_return(matchup, "player", player)
    if dealer is not None:
        return -equilibrium(matchup).value - worst_return(matchup, "dealer", dealer)
    raise InputError("exploitability needs a policy as player=, as dealer=, or one for each.")


def worst_return(matchup: Matchup, seat: Seat, policy: Any) -> float:
    """Return a policy's expected return in `seat`, against an opponent that exploits it fully."""
    rules, layout = matchup.rules, layout_of(matchup.rules, seat)
    policy = adapt(policy, matchup.duel_interface(seat))
    observations, masks = duel_observations(rules, seat)
    answers = tabulate(policy, observations, masks)
    reply = _best_reply(
        rules, other_seat(seat), TablePolicy(layout, observations, answers.probabilities)
    )
    if answers.illegal.any() or answers.missing.any():  # this warns of them, with their shares
        return expected_return(Matchup(Interface(rules, seat), reply.policy), policy)
    return -reply.expected_return


def _solvable(rules: Rules) -> Rules:
    if reason := why_no_equilibrium(rules):
        raise InputError(reason)
    return rules


@lru_cache(maxsize=12)
def _equilibrium(rules: Rules) -> Equilibrium:
    # Imported late, as scipy.optimize takes longer to import than the rest of the solver.
    from blackjack_env.solver.sequence_form import planned_visits

    visits = planned_visits(duel_graph(rules))
    player, dealer = _policy(rules, "player", visits), _policy(rules, "dealer", visits)
    floor = -_best_reply(rules, "dealer", player).expected_return
    ceiling = _best_reply(rules, "player", dealer).expected_return
    if abs(ceiling - floor) > MAX_GAP:
        raise InputError(
            f"The equilibrium of {rules} failed its check: best replies put the value anywhere "
            f"from {floor:.10f} to {ceiling:.10f}. Try a lower max_twists."
        )
    return Equilibrium((floor + ceiling) / 2, player, dealer)


def _policy(rules: Rules, seat: Seat, visits: dict[Seat, Floats]) -> AdaptedPolicy:
    """Return one seat's equilibrium policy, from how often each seat takes each action.

    The equilibrium says nothing about observations that it almost never reaches. There the seat
    plays its best reply to a rival who now and then makes a random move.
    """
    other = other_seat(seat)
    seen, legal = duel_observations(rules, other)
    slips = _shares((_probabilities(visits[other]) + _TREMBLE) * legal)
    slipping = TablePolicy(layout_of(rules, other), seen, slips)
    observations, masks = duel_observations(rules, seat)
    replies = tabulate(_best_reply(rules, seat, slipping).policy, observations, masks).probabilities
    planned = visits[seat].sum(axis=1) > _ROUNDING
    policy = np.where(planned[:, None], _probabilities(visits[seat]), replies)
    return adapt(TablePolicy(layout_of(rules, seat), observations, policy), Interface(rules, seat))


def _probabilities(visits: Floats) -> Floats:
    """Convert visit counts by observation and action to action probabilities.

    An observation that is never visited gets a row of zeros.
    """
    shares = _shares(visits.clip(0))
    return _shares(shares * (shares > _ROUNDING))


def _shares(amounts: Floats) -> Floats:
    """Divide each row by its sum, unless that is 0."""
    sums = amounts.sum(axis=1, keepdims=True)
    return amounts / np.where(sums, sums, 1)


def _best_reply(rules: Rules, seat: Seat, rival: Policy) -> Solution:
    return solve(Matchup(Interface(rules, seat), rival))


@lru_cache(maxsize=256)
def why_no_equilibrium(rules: Rules) -> str | None:
    """Return the reason why `equilibrium` and `exploitability` refuse these rules, or None."""
    if rules.goal:
        return (
            f"{rules} is played to a goal against the scripted dealer, so there is no equilibrium "
            "to find. For a game in which both sides decide, set chips=None and goal=None."
        )
    if not rules.dealer_takes_turns:
        return (
            f"Under {rules} the dealer follows a script, so there is no equilibrium to find: "
            "best play is optimal. Both sides decide in twist and twist-classic."
        )
    if rules.decks:
        return (
            f"{rules} has no exact equilibrium here: with cards removed, an observation does not "
            "say all that a seat knows. Use an endless shoe (decks=None, --decks endless)."
        )
    for seat in ("player", "dealer"):
        if forgets(duel_graph(rules), seat):
            return (
                f"{rules} has no exact equilibrium here: the {seat}'s observation forgets "
                f"{_what_is_forgotten(rules)}"
            )
    return None


def forgets(graph: ObservedGraph, seat: Seat) -> bool:
    """Return True if remembering its earlier observations would help this seat.

    Several states can lie behind one observation. Memory is of no help if the seat's own earlier
    choices scale the probabilities of all those states by the same factor, whatever the rival does.
    That condition is an identity between polynomials in the action probabilities, so it is enough
    to test it at random probabilities.
    """
    rows = graph.choices[seat].rows
    deciding = rows >= 0
    factors = np.concatenate(
        [
            _reach(graph, seat, *rival)[deciding] / _reach(graph, *rival)[deciding]
            for rival in ([], [other_seat(seat)])
        ]
    )
    observed = np.tile(rows[deciding], 2)
    means = np.bincount(observed, factors) / np.bincount(observed)
    return not np.allclose(factors, means[observed], rtol=1e-9, atol=0)


def _reach(graph: ObservedGraph, *choosing: Seat) -> Floats:
    """Return a weight for each node of the graph, for the test of memory in `forgets`.

    Along each path, the cards' probabilities are multiplied by an arbitrary (seeded) factor for
    each action of a seat in `choosing`. The actions of any other seat count as 1.
    """
    labels, policy = np.zeros(graph.start.shape, int), np.ones((1, 2))
    for seat in choosing:
        choices = graph.choices[seat]
        labels = np.where(choices.rows < 0, labels, len(policy) + choices.rows)
        generator = np.random.default_rng(int(seat == "dealer"))
        policy = np.concatenate([policy, generator.uniform(0.1, 1, choices.masks.shape)])
    return node_reach(graph, labels, policy)


def _what_is_forgotten(rules: Rules) -> str:
    if rules.dealer_shows == "both":
        return "which two cards it showed the player. Set dealer_shows to first or none."
    return "that the player stuck at once, and so holds 21. Set twist_on_21 to drawn or always."
