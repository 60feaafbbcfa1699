"""A game tree as arrays of nodes and edges, with the weights that a shoe gives them."""

from blackjack_env.solver.cards import Integers, distinct_pairs
from blackjack_env.solver.graph.weighted import Graph

__all__ = ["Graph", "Integers", "distinct_pairs"]
