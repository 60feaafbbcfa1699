"""The compiled loop of train/tabular.py: it plays, and gives each decision its target.

`table` is always the card table, and `q` is the Q-table. A *cell* is the Q-table's entry for one
hand and one action. Its value is a weighted sum of *terms*, the numbers that describe the shoe (see
agents/learned/counting.py). If every round has a new shoe, the only term is 1.
"""

from typing import NamedTuple

import numpy as np

from agents.learned.counting import write_terms
from blackjack_env.arrays import Integers, Reals
from blackjack_env.compiled.hashing import MISSING, find_row, key_of
from blackjack_env.compiled.jit import Record, Records, inlined, kernel, record
from blackjack_env.envs import for_kernels
from blackjack_env.envs.for_kernels import Opaque
from blackjack_env.layout import BET, FIELDS, INSURE, SPLIT, TEN
from blackjack_env.rules import MAX_HANDS, MOST_TWISTS

# After Monte Carlo explores, the probability that it explores at the round's next decision too.
EXPLORES_ON = 0.3

DECISION = record(
    row="i8",
    action="i8",
    question="i8",
    hand="i8",
    new_hand="i8",  # the hand that a split would start
    value="f8",  # of the action taken
    state_value="f8",  # the target that this state gives to the decision before it
    terms=("f8", 1 + TEN),
    target="f8",
    counts="i8",  # whether the decision is learned from
)
ROUND = record(
    sees=("i8", len(FIELDS)),
    decisions=(DECISION, 2 + MAX_HANDS * (2 * MOST_TWISTS + 2)),
    earned=("f8", MAX_HANDS),  # by each hand, and by the hands split from it
    ahead=("f8", MAX_HANDS),  # the estimated value of each hand's next state
)


class QTable(NamedTuple):
    """Action values, with a row for each hand. The last row is for hands that have no row yet."""

    slots: Integers
    strides: Integers
    shoe_fields: Integers
    weights: Reals
    noise: Reals  # by row and action: the most noise that exploring adds to a value
    tags: Reals
    bet: int  # the action that makes the smallest bet above 0


class Update(NamedTuple):
    """Selects the learning rule: Q-learning, Monte Carlo, SARSA or Expected SARSA."""

    bootstrap: bool  # learn from the next state's value, and not from the return
    sarsa: bool  # explore by epsilon, and move each cell by `step_size`
    expected: bool  # SARSA takes the mean over its next actions, and not the one it took
    epsilon: float
    step_size: float


class Statistics(NamedTuple):
    """The sums that are collected while a batch is played, to fit the Q-table and the bets to."""

    sums: Reals  # by row and action: the sums for least squares, of term × term and term × target
    results: Reals  # by count: rounds, their winnings for each unit bet, and the squares of those
    new_hands: Integers  # observations that had no row; a later one may replace an earlier
    episodes: Reals  # the number of episodes begun, and their total reward


class Visits(NamedTuple):
    """Counts how often an episode has visited each (state, action) pair, for Monte Carlo.

    Counts are kept because an episode may be too long to store step by step.
    """

    counts: Integers  # by row and action
    cells: Integers  # the row and the action of each cell whose count is above 0


@kernel
def play_rounds(
    step: int,
    until: int,
    tables: Opaque,
    compiled_rules: Opaque,
    rival: for_kernels.Rival,
    q: QTable,
    statistics: Statistics,
    update: Update,
    notes: Records,
) -> None:
    """Play whole rounds, from step number `step` until at least `until`, and learn from each."""
    table, rules, played = tables[0], compiled_rules[0], notes[0]
    while step < until:
        statistics.episodes[0] += for_kernels.start_round(table, rules, rival)
        made, exploring, over = 0, True, False
        while not over:
            decision = played.decisions[made]
            _look(table, rules, q, statistics, played.sees, decision)
            # The size of a bet only scales the round's result, so the smallest bet is enough.
            legal = (
                1 << q.bet if decision.question == BET else for_kernels.legal_actions(table, rules)
            )
            if update.sarsa:
                _choose_by_epsilon(table, q, update, legal, decision)
            else:
                _choose_by_noise(table, q, exploring, legal, decision)
            # Monte Carlo learns from a decision only if greedy play follows it. Whether exploring
            # goes on is drawn before the next card, so a bust is no likelier to count than a win.
            exploring = update.bootstrap or (exploring and for_kernels.uniform(table) < EXPLORES_ON)
            decision.counts = update.bootstrap or not exploring
            over = for_kernels.act(table, rules, rival, decision.action)
            made += 1
        won = _set_targets(table, rules, update.bootstrap, played, made)
        for at in range(made - 1, -1, -1):
            if played.decisions[at].counts:
                _learn_from(
                    played.decisions[at], played.decisions[at].target, q, statistics, update
                )
        statistics.episodes[1] += for_kernels.round_result(table, rules)[0]
        _tally(statistics.results, q.tags, played.decisions[0], won)
        step += made


@kernel
def play_episodes(
    step: int,
    until: int,
    tables: Opaque,
    compiled_rules: Opaque,
    rival: for_kernels.Rival,
    q: QTable,
    statistics: Statistics,
    update: Update,
    notes: Records,
    visits: Visits,
) -> int:
    """Play whole episodes of a goal game, until at least step `until`. Return the step reached.

    The only reward comes at an episode's end. So a decision's target is the value of the next
    state, even in the next round, and the last decision's target is the reward. For Monte Carlo,
    every decision's target is the reward.
    """
    table, rules, played = tables[0], compiled_rules[0], notes[0]
    while step < until:
        for_kernels.start_round(table, rules, rival)
        made, cells_visited, over = 0, 0, False
        while not over:
            decision, previous = played.decisions[made % 2], played.decisions[1 - made % 2]
            _look(table, rules, q, statistics, played.sees, decision)
            legal = for_kernels.legal_actions(table, rules)
            if update.sarsa:
                _choose_by_epsilon(table, q, update, legal, decision)
            else:
                _choose_by_noise(table, q, True, legal, decision)
            if not update.bootstrap:
                cells_visited = _count_visit(visits, cells_visited, decision)
            elif made:
                _learn_from(previous, decision.state_value, q, statistics, update)
            made += 1
            if for_kernels.act(table, rules, rival, decision.action):
                over = for_kernels.episode_is_over(table)
                if not over:
                    for_kernels.start_round(table, rules, rival)
        reward = for_kernels.reward(table, rules)
        if update.bootstrap:
            _learn_from(played.decisions[1 - made % 2], reward, q, statistics, update)
        else:
            _learn_from_visits(visits, cells_visited, reward, statistics)
        statistics.episodes[0] += 1
        statistics.episodes[1] += reward
        step += made
    return step


@inlined
def _look(
    table: Opaque,
    rules: Opaque,
    q: QTable,
    statistics: Statistics,
    sees: Integers,
    decision: Record,
) -> None:
    """Observe the current state, and write into `decision` what is needed to learn from it.

    That is its row in the Q-table, the numbers that describe the shoe, the question being asked and
    the hand in play. An observation with no row yet is added to `statistics.new_hands`.
    """
    for_kernels.observe(table, rules, sees)
    key = key_of(q.strides, sees)
    decision.row = find_row(q.slots, key)
    if decision.row == MISSING:
        for field in range(len(q.strides)):
            statistics.new_hands[key % len(statistics.new_hands), field] = sees[field]
    write_terms(sees, q.shoe_fields, decision.terms)
    decision.question = for_kernels.question(table, rules)
    decision.hand, decision.new_hand = for_kernels.hands_held(table)


@inlined
def _choose_by_noise(
    table: Opaque, q: QTable, exploring: bool, legal: int, decision: Record
) -> None:
    """Pick the legal action with the highest Q-value plus exploration noise, into `decision`.

    `legal` has a bit for each action. No noise is added unless `exploring` is set.
    """
    decision.state_value = highest = -np.inf
    for action in range(q.weights.shape[1]):
        if legal >> action & 1:
            value = _dot(q.weights[decision.row, action], decision.terms)
            noise = q.noise[decision.row, action] * exploring
            noisy = value + noise * (2 * for_kernels.uniform(table) - 1)
            decision.state_value = max(decision.state_value, value)
            if noisy > highest:
                highest, decision.action, decision.value = noisy, action, value


@inlined
def _choose_by_epsilon(
    table: Opaque, q: QTable, update: Update, legal: int, decision: Record
) -> None:
    """Pick an ε-greedy action, and write it into `decision`. `legal` has a bit for each action."""
    exploring = for_kernels.uniform(table) < update.epsilon
    best = highest = -np.inf
    total, count = 0.0, 0
    for action in range(q.weights.shape[1]):
        if legal >> action & 1:
            value = _dot(q.weights[decision.row, action], decision.terms)
            best, total, count = max(best, value), total + value, count + 1
            preference = for_kernels.uniform(table) if exploring else value
            if preference > highest:
                highest, decision.action, decision.value = preference, action, value
    mean = (1 - update.epsilon) * best + update.epsilon * total / count
    decision.state_value = mean if update.expected else decision.value


@inlined
def _set_targets(table: Opaque, rules: Opaque, bootstrap: bool, played: Record, made: int) -> float:
    """Set the target of each decision, the last first. Return the round's winnings per unit bet.

    A decision is credited only with its own hand's result. An observation does not show the other
    hands of a split, so their results would make a hand seem better or worse than it is.
    """
    paid, bet = for_kernels.round_result(table, rules)
    won = side_bet = paid / bet
    for hand in range(for_kernels.hands_held(table)[1]):
        result = for_kernels.hand_result(table, rules, hand)
        played.earned[hand] = played.ahead[hand] = result
        side_bet -= result
    for at in range(made - 1, -1, -1):
        decision = played.decisions[at]
        hand = decision.hand
        given_up = decision.state_value - decision.value  # by exploring
        if decision.question == BET:
            target = won
        elif decision.question == INSURE:
            target = side_bet
        else:
            if decision.action == SPLIT:
                played.earned[hand] += played.earned[decision.new_hand]
                played.ahead[hand] = played.earned[hand]
            target = played.ahead[hand] if bootstrap else played.earned[hand]
            played.ahead[hand] = decision.state_value
            played.earned[hand] += given_up
        won += given_up
        decision.target = target
    return won


@inlined
def _learn_from(
    decision: Record, target: float, q: QTable, statistics: Statistics, update: Update
) -> None:
    """Record a target for the decision's Q-value, by adding it to the batch's sums.

    SARSA also moves the Q-value towards the target at once.
    """
    _add(statistics.sums[decision.row, decision.action], decision.terms, target)
    if update.sarsa and decision.row != MISSING:
        cell, terms = q.weights[decision.row, decision.action], decision.terms
        # With no lasting shoe the only term is 1, and this is Q += step_size × (target − Q).
        error = (target - _dot(cell, terms)) / _dot(terms, terms)
        for at in range(len(cell)):
            cell[at] += update.step_size * error * terms[at]


@inlined
def _count_visit(visits: Visits, cells_visited: int, decision: Record) -> int:
    """Count a visit to the decision's (state, action) pair. Return the distinct pairs so far."""
    visits.counts[decision.row, decision.action] += 1
    if visits.counts[decision.row, decision.action] > 1:
        return cells_visited
    visits.cells[cells_visited, 0], visits.cells[cells_visited, 1] = decision.row, decision.action
    return cells_visited + 1


@inlined
def _learn_from_visits(
    visits: Visits, cells_visited: int, reward: float, statistics: Statistics
) -> None:
    """Record the episode's reward as the target of every visit in it, and clear the visits."""
    for at in range(cells_visited):
        row, action = visits.cells[at, 0], visits.cells[at, 1]
        statistics.sums[row, action, 0, 0] += visits.counts[row, action]
        statistics.sums[row, action, 0, 1] += visits.counts[row, action] * reward
        visits.counts[row, action] = 0


@inlined
def _add(sums: Reals, terms: Reals, target: float) -> None:
    width = len(sums)
    for first in range(width):
        term = terms[first]
        for second in range(first, width):
            sums[first, second] += term * terms[second]
        sums[first, width] += term * target


@inlined
def _tally(results: Reals, tags: Reals, first: Record, won: float) -> None:
    """Add a round's winnings to the row of `results` for the card count at the round's start.

    A row holds the number of rounds, the sum of their winnings, and the sum of the squares.
    """
    most = len(results) // 2
    count = min(max(round(_dot(tags, first.terms)), -most), most)
    for power, term in enumerate((1.0, won, won * won)):
        results[count + most, power] += term


@inlined
def _dot(weights: Reals, terms: Reals) -> float:
    total = 0.0
    for at in range(len(weights)):
        total += weights[at] * terms[at]
    return total
