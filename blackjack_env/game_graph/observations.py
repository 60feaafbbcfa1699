"""Labels a graph's decisions with what each seat observes, and lists a game's observations."""

from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Integers, Masks, Observations
from blackjack_env.compiled.hashing import MISSING, ObservationIndex
from blackjack_env.errors import InputError
from blackjack_env.game_graph.duel import Duel
from blackjack_env.game_graph.graph import Graph, node_reach
from blackjack_env.game_graph.scripted_round import GameTree, ScriptedRound
from blackjack_env.layout import BET, DOUBLE, MAX_TRUE_COUNT, Layout, Seat, layout_of
from blackjack_env.rules import Rules


class Choices(NamedTuple):
    """The observations at which one seat can decide, with their legal actions.

    `rows[node, view]` is the index of the observation at that node of the graph, given what the
    dealer shows. It is -1 where this seat does not decide.
    """

    observations: Observations
    masks: Masks
    rows: Integers


class ObservedGraph(Graph):
    """A round's graph that also records, in `choices`, what each seat observes at each node."""

    def __init__(
        self, tree: GameTree, seats: tuple[Seat, ...], shoe: Integers | None = None
    ) -> None:
        super().__init__(tree, shoe)
        self.rules = tree.rules
        self._points = [tree.decision_point(state) for state in self.states]
        live = self.possible > 0
        if len(tree.starts) > 1:  # each start allows only some of the dealer's face-up cards
            live &= self._is_reachable()
        self.choices = {seat: self._choices(tree, seat, live) for seat in seats}

    def _is_reachable(self) -> Masks:
        edges = self.edges.copy()
        edges["weight"] = 1
        everything = np.ones((1, layout_of(self.rules).actions))
        return node_reach(self, np.zeros(self.start.shape, int), everything, edges) > 0

    def _choices(self, tree: GameTree, seat: Seat, live: Masks) -> Choices:
        layout = layout_of(self.rules, seat)
        by_state = np.zeros((len(self.states), len(layout.fields)), int)
        masks = np.zeros((len(self.states), layout.actions), bool)
        for state, point in enumerate(self._points):
            if point and point.seat == seat:
                by_state[state] = [point.fields.get(field, 0) for field in layout.fields]
                masks[state, point.moves] = True
        shown = seat == "dealer" or self.rules.dealer_shows != "none"
        by_view = shown * np.array(
            [[getattr(view, field, 0) for field in layout.fields] for view in tree.views]
        )
        live = live & masks.any(axis=1, keepdims=True).take(self.state_of, axis=0)
        met = np.zeros((len(self.states), len(tree.views)), bool)
        firsts = np.flatnonzero(np.diff(self.state_of, prepend=-1))  # a state's nodes lie together
        met[self.state_of[firsts]] = np.logical_or.reduceat(live, firsts)
        states, views = np.nonzero(met)
        observations = by_state[states] + by_view[views]
        keys = observations @ layout.strides
        _, firsts, ranks = np.unique(keys, return_index=True, return_inverse=True)
        row_of = np.full(met.shape, -1)
        row_of[met] = ranks
        rows = np.where(live, row_of[self.state_of], -1)
        return Choices(observations[firsts], masks[states[firsts]], rows)


@lru_cache(maxsize=12)
def scripted_graph(rules: Rules, ends_at_deal: bool = False) -> ObservedGraph:
    """Return the graph of a round against the scripted dealer."""
    return ObservedGraph(ScriptedRound(rules, ends_at_deal), ("player",))


@lru_cache(maxsize=12)
def duel_graph(rules: Rules, ends_at_deal: bool = False) -> ObservedGraph:
    """Return the graph of a round in which the dealer is an agent too."""
    return ObservedGraph(Duel(rules, ends_at_deal), ("player", "dealer"))


def duel_observations(rules: Rules, seat: Seat) -> tuple[Observations, Masks]:
    """Return every observation of a seat when the dealer is an agent, with any number of decks."""
    return duel_graph(rules.replace(decks=None)).choices[seat][:2]


MAX_OBSERVATIONS = 2**24  # in a list; the solver holds a few numbers for each


@lru_cache(maxsize=4)
def every_observation(rules: Rules, seat: Seat) -> tuple[Observations, Masks] | None:
    """Return a seat's possible observations and their masks, or None if there are too many."""
    if rules.goal:
        listed = GoalObservations.of(rules)
        return (listed.observations, listed.masks) if len(listed) <= MAX_OBSERVATIONS else None
    if rules.dealer_takes_turns:
        return duel_observations(rules, seat)
    if rules.solvable:
        return scripted_graph(rules).choices[seat][:2]
    if not layout_of(rules).tabulable:
        return None
    observations, masks = _at_one_count(rules)
    if not rules.penetration:
        return observations, masks
    counts = np.arange(2 * MAX_TRUE_COUNT + 1)
    counted = np.tile(observations, (len(counts), 1))
    counted[:, layout_of(rules).fields.index("true_count")] = counts.repeat(len(observations))
    return counted, np.tile(masks, (len(counts), 1))


def round_graph(rules: Rules) -> ObservedGraph:
    """Return the graph of one round of a game that is played to a goal.

    An episode needs at least one step. If there are bets, the bet is that step, so a round that is
    decided at the deal ends without asking the player to move.
    """
    return scripted_graph(rules.one_round, ends_at_deal=bool(rules.bets))


class ObservationList:
    """The observations of one round, with their masks."""

    def __init__(self, layout: Layout, observations: Observations, masks: Masks) -> None:
        self.layout, self.observations, self.masks = layout, observations, masks

    @classmethod
    def of(cls, graph: ObservedGraph, seat: Seat) -> "ObservationList":
        return cls(layout_of(graph.rules, seat), *graph.choices[seat][:2])

    def rows(self, observations: Observations) -> Integers:
        """Return the row of each observation in the list, or MISSING."""
        index, rows = self._index
        found = index.rows(observations)
        return np.where(
            _outside(self.layout, observations) | (found == MISSING), MISSING, rows[found]
        )

    @cached_property
    def _index(self) -> tuple[ObservationIndex, Integers]:
        index = ObservationIndex(self.layout)
        return index, index.add(self.observations).argsort()


class GoalObservations:
    """The observations of a game that is played to a goal.

    There can be millions, so they are built only when they are needed.

    A *stake* is a number of chips together with a bet that they cover. The list starts with the
    question of the bet for each number of chips, if the rules have bets. Then, for each stake in
    turn, come all the observations of one round.
    """

    def __init__(self, rules: Rules, one_round: ObservationList) -> None:
        assert rules.goal
        self.rules, self.layout, self.round = rules, layout_of(rules), one_round
        self.chips = np.arange(rules.bet_sizes[0], rules.goal)
        """Each number of chips with which the game goes on."""
        self._affordable = np.array(rules.bet_sizes) <= self.chips[:, None]
        places, self.stake_bet_indices = np.nonzero(self._affordable)
        self.stake_chips = self.chips[places]
        self.stake_bets = np.array(rules.bet_sizes)[self.stake_bet_indices]
        self.bet_rows = len(self.chips) if rules.bets else 0
        self._cannot_double = self.stake_chips < 2 * self.stake_bets
        self._round_columns = list(map(self.layout.fields.index, self.round.layout.fields))

    @classmethod
    def of(cls, rules: Rules) -> "GoalObservations":
        return cls(rules, ObservationList.of(round_graph(rules), "player"))

    def __len__(self) -> int:
        return self.bet_rows + len(self.stake_chips) * len(self.round.masks)

    def by_stake(self, array: NDArray[Any]) -> NDArray[Any]:
        """Reshape an array with a row per observation to `[stake, observation within the round]`.

        A *stake* is a pair of chips and bet. The rows for choosing a bet are left out, and the
        result shares its memory with `array`.
        """
        return array[self.bet_rows :].reshape(len(self.stake_chips), -1, *array.shape[1:])

    @cached_property
    def masks(self) -> Masks:
        if len(self) > MAX_OBSERVATIONS:
            raise InputError(
                f"{self.rules} is too large to solve: it has over {MAX_OBSERVATIONS:,} "
                "observations. Use simulate, or set a lower goal, fewer bets or a max_twists."
            )
        masks = np.zeros((len(self), self.layout.actions), bool)
        masks[: self.bet_rows, : self._affordable.shape[1]] = self._affordable[: self.bet_rows]
        self.by_stake(masks)[..., : self.round.layout.actions] = self.round.masks
        self.by_stake(masks)[self._cannot_double, :, DOUBLE : DOUBLE + 1] = False
        return masks

    @cached_property
    def observations(self) -> Observations:
        column = self.layout.fields.index
        observations = np.zeros((len(self.masks), len(self.layout.fields)), np.int64)
        bets, moves = observations[: self.bet_rows], self.by_stake(observations)
        moves[..., self._round_columns] = self.round.observations
        moves[..., column("chips")] = self.stake_chips[:, None]
        if self.rules.bets:
            bets[:, column("chips")], bets[:, column("question")] = self.chips, BET
            moves[..., column("bet")] = self.stake_bet_indices[:, None]
        if "can_double" in self.layout.fields:
            moves[self._cannot_double, :, column("can_double")] = 0
        return observations

    def rows(self, observations: Observations) -> Integers:
        """Return the row of each observation in the list, or MISSING."""
        layout, outside = self.layout, _outside(self.layout, observations)
        seen = np.where(outside[:, None], 0, observations) if outside.any() else observations
        chips, question = layout.column(seen, "chips"), layout.column(seen, "question")
        stakes = self._stake_numbers[chips, layout.column(seen, "bet")]
        hands = seen[:, self._round_columns]
        in_round = self.round.rows(hands)
        if "can_double" in layout.fields:
            poor = self._cannot_double[stakes]
            in_round[poor] = self._without_doubles.rows(hands[poor])
        rows = self.bet_rows + stakes * len(self.round.masks) + in_round
        if self.rules.bets:  # the only question, as aces are not declared where there are bets
            rows[(in_round == MISSING) | (question != 0)] = MISSING
            is_a_bet = (question == BET) & (seen.sum(axis=1) == chips + BET)
            rows[is_a_bet] = chips[is_a_bet] - self.chips[0]
        else:
            rows[in_round == MISSING] = MISSING
        return np.where(outside | (stakes == MISSING), MISSING, rows)

    @cached_property
    def _stake_numbers(self) -> Integers:
        """An array that numbers each (chips, bet index) pair, with MISSING for impossible pairs."""
        numbers = np.full((self.chips[-1] + 2, len(self.rules.bet_sizes)), MISSING)
        numbers[self.stake_chips, self.stake_bet_indices] = np.arange(len(self.stake_chips))
        return numbers

    @cached_property
    def _without_doubles(self) -> ObservationList:
        """The round's observations as they are shown when the chips cannot cover a double."""
        layout = self.round.layout
        shown = self.round.observations * [field != "can_double" for field in layout.fields]
        return ObservationList(layout, shown, self.round.masks)


def _outside(layout: Layout, observations: Observations) -> Masks:
    """Return which observations have a field that is negative or past its size."""
    unsigned = np.ascontiguousarray(observations, np.int64).view(np.uint64)
    beyond = unsigned >= np.array(layout.sizes, np.uint64)
    return np.asarray(beyond.any(axis=1)) if beyond.any() else np.zeros(len(beyond), bool)


def _at_one_count(rules: Rules) -> tuple[Observations, Masks]:
    """Return the observations and masks of one round and its bet, with any count field at 0."""
    layout = layout_of(rules)
    plays, legal, _ = scripted_graph(rules.one_round).choices["player"]
    observations = np.zeros((len(plays), len(layout.fields)), np.int64)
    observations[:, list(map(layout.fields.index, layout_of(rules.one_round).fields))] = plays
    masks = np.pad(legal, [(0, 0), (0, layout.actions - legal.shape[1])])
    if not rules.bets:
        return observations, masks
    bet = [BET if field == "question" else 0 for field in layout.fields]
    bets = np.arange(layout.actions) < len(rules.bets)
    return np.vstack([observations, bet]), np.vstack([masks, bets])
