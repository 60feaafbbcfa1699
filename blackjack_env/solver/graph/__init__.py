"""A game tree as arrays of nodes and edges, with the weights that a shoe gives them."""

from blackjack_env.solver.graph.unfolding import Graph, Integers, distinct_pairs

__all__ = ["Graph", "Integers", "distinct_pairs"]
