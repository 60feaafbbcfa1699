"""Values and probabilities flowing through a graph under one policy.

`policy` has a row of action probabilities for each label, and `labels` gives each node and view
its row.
"""

from typing import Any

import numpy as np

from blackjack_env.arrays import Floats, Integers
from blackjack_env.compiled.jit import kernel
from blackjack_env.compiled.records import Records
from blackjack_env.game_graph.weighted import Graph


def values(graph: Graph, labels: Integers, policy: Floats, paid: Floats | None = None) -> Floats:
    """What comes back to the player from each node on, if the nodes pay `paid` or their payoffs."""
    found = (graph.payoffs if paid is None else paid).copy()
    _flow_back(graph.edges, labels, policy, found)
    return found


def reach(graph: Graph, labels: Integers, policy: Floats, edges: Records | None = None) -> Floats:
    """The weight with which play arrives at each node."""
    found = graph.start.copy()
    _flow_on(graph.edges if edges is None else edges, labels, policy, found)
    return found


def gains(graph: Graph, labels: Integers, reach: Floats, values: Floats, shape: Any) -> Floats:
    """For each label and action, the action's value summed over the nodes by their reach."""
    found = np.zeros(shape)
    _sum_gains(graph.edges, labels, reach, values, found)
    return found


@kernel
def _flow_back(edges: Records, labels: Integers, policy: Floats, values: Floats) -> None:
    for at in range(len(edges) - 1, -1, -1):
        source, target, action = edges[at].source, edges[at].target, edges[at].action
        for view in range(labels.shape[1]):
            share = policy[labels[source, view], action] * edges[at].weight
            values[source, view] += share * values[target, view]


@kernel
def _flow_on(edges: Records, labels: Integers, policy: Floats, reach: Floats) -> None:
    for at in range(len(edges)):
        source, target, action = edges[at].source, edges[at].target, edges[at].action
        for view in range(labels.shape[1]):
            share = policy[labels[source, view], action] * edges[at].weight
            reach[target, view] += share * reach[source, view]


@kernel
def _sum_gains(
    edges: Records, labels: Integers, reach: Floats, values: Floats, gains: Floats
) -> None:
    for at in range(len(edges)):
        source, target, action = edges[at].source, edges[at].target, edges[at].action
        for view in range(labels.shape[1]):
            gain = reach[source, view] * edges[at].weight * values[target, view]
            gains[labels[source, view], action] += gain
