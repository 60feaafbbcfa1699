"""`P`: the transition table of a game in which the observation is the whole state."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from blackjack_env.compiled.hashing import MISSING
from blackjack_env.game_graph.cards import ENDLESS_PROBABILITY
from blackjack_env.game_graph.observations import GoalObservations
from blackjack_env.game_graph.scripted_round import (
    Branch,
    Decision,
    Ending,
    ScriptedRound,
    SideBet,
    explore,
)
from blackjack_env.layout import BET, STICK, layout_of
from blackjack_env.rules import MAX_GOAL, Rules

State = tuple[int, ...]
Transition = tuple[float, State, float, bool]
Row = dict[int, list[Transition]]
TransitionTable = Mapping[State, Row]


class Model(NamedTuple):
    """A game as a Markov decision process: its transitions, and each first state's probability.

    `transitions[state][action]` lists `(probability, next state, reward, terminated)`. An illegal
    action behaves as action 0. When the episode ends, the next state repeats the current one.
    """

    transitions: TransitionTable
    starts: dict[State, float]


@lru_cache(maxsize=4)
def model_of(rules: Rules) -> Model:
    """Return the transitions of an episode in an endless shoe, and where it starts."""
    if rules.chips:
        transitions = GoalTransitions(rules)
        first = transitions.before_deal(rules.chips)
        starts = [(1.0, first, 0.0, False)] if rules.bets else transitions.deal(first)
        return Model(transitions, {state: probability for probability, state, _, _ in starts})
    return _round_model(rules, ends_at_deal=False)[0]


class GoalTransitions(Mapping[State, Row]):
    """The transition table of a game that is played to a goal.

    Written out it has millions of entries, so each state's row is made when it is first read.

    Without bets, the step that settles a round also deals the next, so it has hundreds of
    outcomes. `step` and `deal` give its two halves, which are much shorter.
    """

    def __init__(self, rules: Rules) -> None:
        self._rules, self._fields = rules, layout_of(rules).fields
        self._round_fields = layout_of(rules.one_round).fields
        self.round, self.won_at_deal = _round_model(rules.one_round, bool(rules.bets))
        self.listed = GoalObservations.of(rules)
        self._rows: dict[State, Row] = {}
        self._deals: dict[tuple[State, int], list[Transition]] = {}
        self._states: dict[tuple[State, int, int], State] = {}

    def __len__(self) -> int:
        return len(self.listed)

    def __iter__(self) -> Iterator[State]:
        return (tuple(observation.tolist()) for observation in self.listed.observations)

    def __getitem__(self, state: State) -> Row:
        if state not in self._rows:
            state = self._as_integers(state)
            if (row := self.listed.rows(np.array([state]))[0]) == MISSING:
                raise KeyError(state)
            mask = self.listed.masks[row]
            legal = {int(a): self._whole_step(state, int(a)) for a in np.flatnonzero(mask)}
            self._rows[state] = {a: legal.get(a, legal[STICK]) for a in range(len(mask))}
        return self._rows[state]

    def before_deal(self, chips: int) -> State:
        """Return the state between rounds. It is an observation only if the rules have bets."""
        return self._state({"chips": chips, "question": BET})

    def deal(self, state: State, bet_index: int = 0) -> list[Transition]:
        """Return the transitions for dealing a new round from `state`, after making this bet."""
        if (state, bet_index) not in self._deals:
            chips = state[self._fields.index("chips")]
            dealt = [(p, hand, 0.0, False) for hand, p in self.round.starts.items()]
            decided = [(p, state, won, True) for won, p in self.won_at_deal.items()]
            self._deals[state, bet_index] = self._staked(dealt + decided, state, chips, bet_index)
        return self._deals[state, bet_index]

    def step(self, state: State, action: int) -> list[Transition]:
        """Return the transitions for a legal action, without dealing the next round.

        If the round ends and the game goes on, the next state is the one that `before_deal`
        returns.
        """
        seen = dict(zip(self._fields, state, strict=True))
        if seen.get("question") == BET:
            return self.deal(state, action)
        hand = tuple(seen[field] for field in self._round_fields)
        if hand not in self.round.transitions:  # a double that the chips cannot cover is not shown
            hand = tuple((seen | {"can_double": 1})[field] for field in self._round_fields)
        outcomes = self.round.transitions[hand][action]
        return self._staked(outcomes, state, seen["chips"], seen.get("bet", 0))

    def after_round(self, chips: int, bet: int, won: float) -> tuple[int, float, bool]:
        """Return the chips, the reward and whether the game ends, after winning `won` bets."""
        after, goal = chips + round(won * bet), self._rules.goal
        assert goal
        return after, float(after >= goal), not self._rules.bet_sizes[0] <= after < goal

    def _as_integers(self, state: State) -> State:
        """Return a key as Python integers. As in a dict, 5.0 and `np.uint8(5)` both mean 5."""
        fits = isinstance(state, tuple) and len(state) == len(self._fields)
        if not (fits and all(number in range(MAX_GOAL) for number in state)):
            raise KeyError(state)
        return tuple(map(int, state))

    def _whole_step(self, state: State, action: int) -> list[Transition]:
        outcomes = []
        for outcome in self.step(state, action):
            probability, after, _, over = outcome
            if over or self._rules.bets or after[self._fields.index("hand_value")]:
                outcomes.append(outcome)
            else:
                outcomes += [(probability * p, to, 0.0, False) for p, to, _, _ in self.deal(after)]
        return outcomes

    def _staked(
        self, outcomes: list[Transition], state: State, chips: int, bet_index: int
    ) -> list[Transition]:
        """Convert one round's transitions to those of the whole game, at these chips and bet."""
        bet = self._rules.bet_sizes[bet_index]
        found: dict[tuple[State, float, bool], float] = defaultdict(float)
        for probability, hand, won, round_is_over in outcomes:
            if round_is_over:
                after, reward, over = self.after_round(chips, bet, won)
                found[state if over else self.before_deal(after), reward, over] += probability
            else:
                found[self._in_round(hand, chips, bet_index), 0.0, False] += probability
        return [(probability, *outcome) for outcome, probability in found.items()]

    def _in_round(self, hand: State, chips: int, bet_index: int) -> State:
        if (key := (hand, chips, bet_index)) not in self._states:
            seen = dict(zip(self._round_fields, hand, strict=True), chips=chips, bet=bet_index)
            if chips < 2 * self._rules.bet_sizes[bet_index]:
                seen["can_double"] = 0
            self._states[key] = self._state(seen)
        return self._states[key]

    def _state(self, seen: dict[str, int]) -> State:
        return tuple(seen.get(field, 0) for field in self._fields)


@lru_cache(maxsize=4)
def _round_model(rules: Rules, ends_at_deal: bool) -> tuple[Model, dict[float, float]]:
    """Return the model of one round, and the probability of each amount won at the deal."""
    game = ScriptedRound(rules, ends_at_deal)
    tree = explore(game)
    decisions = {state: to for state, to in tree.items() if isinstance(state, Decision)}
    openings = [
        (second.to, float(ENDLESS_PROBABILITY[first.card] * ENDLESS_PROBABILITY[second.card]))
        for start in game.starts
        for first in tree[start]
        for second in tree[first.to]
    ]
    transitions: dict[State, Row] = {}
    starts: dict[State, float] = defaultdict(float)
    won_at_deal: dict[float, float] = defaultdict(float)
    for view in range(len(game.views)):
        seen = _OneView(game, view, decisions)
        for state, observation in seen.observations.items():
            branches = decisions[state]
            legal = {branch.action for branch in branches}
            transitions[observation] = {
                action: seen.outcomes(state, [b for b in branches if b.action == played])
                for action in range(layout_of(rules).actions)
                for played in [action if action in legal else STICK]
            }
        for opening, dealt in openings:
            if isinstance(opening, Ending):
                for outcome in opening.outcomes:
                    won_at_deal[game.won(opening, outcome)] += dealt * seen.odds[outcome]
            elif isinstance(opening, Decision) and opening in seen.observations:
                starts[seen.observations[opening]] += dealt * seen.probability(opening)
    return Model(transitions, dict(starts)), {won: p for won, p in won_at_deal.items() if p}


@lru_cache(maxsize=4)
def blackjack_v1_model(rules: Rules) -> Model:
    """Return the model with the states of `Blackjack-v1`: (total, upcard, usable ace).

    Those states lack the twist count, so they hide whether a soft 21 is a natural. Where that
    matters, `(21, upcard, 1)` is the natural, and a drawn soft 21 is listed as `(11, upcard, 1)`,
    which no real hand can be.
    """

    def short(state: State) -> State:
        total, usable_ace, upcard, twists = state
        drawn_soft_21 = total == 21 and usable_ace and twists and rules.naturals != "none"
        return 11 if drawn_soft_21 else total, upcard, usable_ace

    full, starts = model_of(rules)
    transitions: dict[State, Row] = {}
    for state in sorted(full):  # the fewest twists first, far from the limit on them
        rows = full[state].items()
        transitions.setdefault(
            short(state),
            {action: [(p, short(to), r, over) for p, to, r, over in row] for action, row in rows},
        )
    return Model(transitions, {short(state): probability for state, probability in starts.items()})


class _OneView:
    """The transitions of a round, given the cards that the dealer shows."""

    def __init__(self, game: ScriptedRound, view: int, decisions: Iterable[Decision]) -> None:
        self._game = game
        odds = game.endless_odds()[view]
        self.odds = dict(zip(game.odds.outcomes, odds.tolist(), strict=True))
        names, shown = layout_of(game.rules).fields, game.views[view]._asdict()
        self.observations: dict[Decision, State] = {}
        for state in decisions:
            if self.probability(state) and (point := game.decision_point(state)):
                fields = point.fields | shown
                self.observations[state] = tuple(int(fields[name]) for name in names)

    def outcomes(self, state: Decision, branches: list[Branch]) -> list[Transition]:
        """Return one action's transitions, given the branches of the game tree for that action."""
        here, whole = self.observations[state], self.probability(state)
        side_bet = sum(
            self.odds[outcome] / whole * self._game.won(branch.to, outcome)
            for branch in branches
            if isinstance(branch.to, SideBet)
            for outcome in branch.to.outcomes
        )
        probabilities: dict[tuple[State, float, bool], float] = defaultdict(float)
        for branch in branches:
            drawn = float(ENDLESS_PROBABILITY[branch.card]) / whole
            if isinstance(branch.to, Ending):
                for outcome in branch.to.outcomes:
                    won = self._game.won(branch.to, outcome)
                    probabilities[here, won + side_bet, True] += drawn * self.odds[outcome]
            elif isinstance(branch.to, Decision) and branch.to in self.observations:
                after = self.observations[branch.to]
                probabilities[after, float(side_bet), False] += drawn * self.probability(branch.to)
        return [
            (probability, *outcome)
            for outcome, probability in sorted(probabilities.items())
            if probability
        ]

    def probability(self, state: Decision) -> float:
        """Return the probability that the dealer shows these cards and its hand fits `state`."""
        return sum(self.odds[outcome] for outcome in state.outcomes)
