"""Which rules have an equilibrium in policies that see only the current observation."""

from functools import lru_cache

import numpy as np

from blackjack_env.arrays import Floats
from blackjack_env.game_graph import flows
from blackjack_env.game_graph.observations import ObservedGraph, duel_graph
from blackjack_env.layout import Seat, other_seat
from blackjack_env.rules import Rules


@lru_cache(maxsize=256)
def why_no_equilibrium(rules: Rules) -> str | None:
    """The reason that `equilibrium` and `exploitability` refuse these rules, if they do."""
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
    """Whether remembering its earlier observations would tell this seat anything of use.

    It would not if its own earlier choices scale the reach of all the states behind an
    observation by one factor, whatever the rival does. That is an identity between polynomials
    in the probabilities of the actions, so it is enough to try it at random ones.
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
    """The reach of each state if these seats act at random and the other's all weigh 1."""
    labels, policy = np.zeros(graph.start.shape, int), np.ones((1, 2))
    for seat in choosing:
        choices = graph.choices[seat]
        labels = np.where(choices.rows < 0, labels, len(policy) + choices.rows)
        generator = np.random.default_rng(int(seat == "dealer"))
        policy = np.concatenate([policy, generator.uniform(0.1, 1, choices.masks.shape)])
    return flows.reach(graph, labels, policy)


def _what_is_forgotten(rules: Rules) -> str:
    if rules.dealer_shows == "both":
        return "which two cards he showed the player. Set dealer_shows to first or none."
    return "that the player stuck at once, and so holds 21. Set twist_on_21 to drawn or always."
