"""A table driven from Python one decision at a time, for the terminal game and PettingZoo."""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from blackjack_env.compiled.jit import Kernel, Records
from blackjack_env.engine import observing, rounds, starts
from blackjack_env.engine.compiled_rules import compile_rules
from blackjack_env.engine.records import (
    DEAL,
    DEALER_ASKED,
    FULL_TABLE,
    MAX_CARDS,
    OVER,
    PLAYER_ASKED,
    new_tables,
    table_seeds,
)
from blackjack_env.engine.shoe import true_count
from blackjack_env.engine.starts import stack
from blackjack_env.engine.table.view import Count, TableView, view_of
from blackjack_env.env_arguments import checked_action, checked_stack
from blackjack_env.errors import InputError, whole_number
from blackjack_env.layout import (
    BET,
    DEALER,
    DOUBLE,
    INSURE,
    MAX_SEATS,
    PLAY,
    SPLIT,
    layout_of,
    require_turns,
)
from blackjack_env.rules import Rules

_POINTS_IN_A_DECK = 340
_MOST_POINTS_IN_A_HAND = 31
_OPEN_ROUND = -1  # in place of an action


class Table:
    """A table with up to seven seats, numbered from 0, and a dealer whose number is `DEALER`.

    With `dealer_decides`, the dealer is asked for its moves like anyone else. With `ends_at_deal`,
    a round that is decided at the deal ends there, without the one step that an env's episode
    needs.
    """

    def __init__(
        self,
        rules: Rules,
        players: int = 1,
        seed: int | None = None,
        *,
        dealer_decides: bool = False,
        ends_at_deal: bool = False,
    ) -> None:
        self.rules = rules
        self.players = _checked_players(rules, players)
        if dealer_decides:
            require_turns(rules)
        self._rules = compile_rules(rules)
        seeds = table_seeds(np.random.default_rng(seed), 1)
        self._state = new_tables(seeds, FULL_TABLE, dealer_decides)
        self._state["players"], self._state["ends_at_deal"] = players, ends_at_deal

    def shuffle(self, cards: Sequence[int] = ()) -> None:
        """Make the next round start from a fresh shoe, in which the ranks in `cards` come first.

        When playing to a goal, that round also starts a new episode, with the opening chips.
        """
        stack(self._state, checked_stack(cards, self.rules.decks, MAX_CARDS))
        self._state["needs_reset"] = True

    def mix(self) -> None:
        """Reshuffle the undealt cards, so that this table and its copies deal different cards."""
        draws = self._state["shoe"]["draws"]
        draws[:] = table_seeds(np.random.default_rng(draws), 1)

    def reseat(self, players: int) -> None:
        """Change the number of seats between rounds. The shoe goes on."""
        if self.turn is not None:
            raise InputError("Seats can change only between rounds.")
        self.players = self._state["players"] = _checked_players(self.rules, players)
        self._state["laid_count"] = 0

    def open_round(self, observation: Sequence[int] | None = None) -> None:
        """Start a round, after a shuffle if one is due, and play up to its first decision.

        One player against the script can start from an `observation`, as in an env.
        """
        if observation is None:
            _move.for_steps(1)(self._state, self._rules, _OPEN_ROUND)
            return
        if self.players > 1 or self._state[0].dealer_decides:
            raise InputError("A chosen start needs one player and the scripted dealer.")
        start = starts.checked_start(self.rules, "player", observation)
        starts.deal_to(start, self.rules, np.empty(0), self._state, [0])

    def act(self, action: int) -> bool:
        """Act for the seat whose turn it is. If the action is illegal, play 0 and return False."""
        if self.turn is None:
            raise InputError("The round is over. Open another first.")
        action = checked_action(action, layout_of(self.rules).actions)
        return _move.for_steps(1)(self._state, self._rules, action)

    @property
    def turn(self) -> int | None:
        """The seat that must decide, or None between rounds."""
        table = self._state[0]
        if table.phase == OVER:
            return None
        return DEALER if table.phase == DEALER_ASKED else int(table.turn)

    @property
    def question(self) -> int:
        """What the current seat must decide: `PLAY`, `ACE_VALUE`, `INSURE` or `BET`."""
        turn = self.turn
        return PLAY if turn in (None, DEALER) else int(self._state[0].seats[turn].question)

    @property
    def shuffle_due(self) -> bool:
        """True if the episode is over, so that the next round starts a new one."""
        return bool(self._state[0].needs_reset)

    @property
    def chips(self) -> int | None:
        """The player's chips, including those bet on this round, or None if there is no goal."""
        if not self.rules.goal:
            return None
        table = self._state[0]
        has_begun = table.laid_count or not table.needs_reset
        return int(table.seats[0].chips) if has_begun else self.rules.chips

    def set_chips(self, chips: int) -> None:
        """Set the player's chips for the next round, in a game that is played to a goal."""
        if not self.rules.goal or self.turn is not None:
            raise InputError("Chips can be set only between the rounds of a game with a goal.")
        least, most = self.rules.bet_sizes[0], self.rules.goal - 1
        self._state["seats"]["chips"] = whole_number("chips", chips, least, most)
        self._state["needs_reset"] = False

    @property
    def cards_left(self) -> int | None:
        """The number of cards still in the shoe, or None if it is endless."""
        decks = self.rules.decks
        return decks and 52 * decks - int(self._state[0].dealt)

    @property
    def count(self) -> Count | None:
        """The Hi-Lo card count, or None if the shoe is shuffled every round."""
        shoe = self._state[0].shoe
        running, true = int(shoe.running_count), int(true_count(shoe))
        return Count(running, true) if self.rules.penetration else None

    @property
    def unseen(self) -> tuple[int, ...] | None:
        """How many aces, twos, ... tens are not yet shown, or None if each round has a new shoe."""
        if not self.rules.penetration:
            return None
        return tuple(self._state["shoe"]["unseen"][0, 1:].tolist())

    def stake_after(self, action: int) -> float:
        """Return the current seat's total bet after this legal action, such as a double or split.

        The result is 0 if the action adds nothing to the bet.
        """
        seat, question = self._state[0].seats[self.turn], self.question
        if question == BET and self.rules.bets:
            return self.rules.bets[action]
        added = {(INSURE, 1): 0.5, (PLAY, DOUBLE): 1, (PLAY, SPLIT): 1}.get((question, action), 0)
        hands = seat.hands[: seat.hand_count]
        down = len(hands) + int(hands["doubled"].sum()) + 0.5 * bool(seat.insured)
        return added and (down + added) * int(seat.bet)

    def observe(
        self, seat: int = 0, counting: str | None = None
    ) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """Return a seat's observation and mask. `counting` overrides the rule of that name."""
        rules = self.rules.replace(counting=counting) if counting else self.rules
        layout = layout_of(rules, "dealer" if seat == DEALER else "player")
        observation, mask = np.empty(len(layout.fields), np.int64), np.empty(layout.actions, bool)
        seat = whole_number("seat", seat, DEALER, self.players - 1)
        _observe.for_steps(1)(self._state, compile_rules(rules), seat, observation, mask)
        return observation, mask

    def view(self, viewer: int = 0) -> TableView:
        """Return what lies on the table, as the players see it or as `DEALER` does."""
        return view_of(self._state[0], self.rules, viewer)

    def copy(self) -> Self:
        """Return an independent table that would deal the same cards."""
        duplicate = copy.copy(self)
        duplicate._state = self._state.copy()
        return duplicate


def _checked_players(rules: Rules, players: int) -> int:
    players = whole_number("players", players, 1, MAX_SEATS)
    if rules.goal and players > 1:
        raise InputError(
            f"{rules} is played to a goal by one player. For several seats, set chips=None and "
            "goal=None."
        )
    if rules.dealer_takes_turns and players > 1:
        raise InputError(f"{rules} is a game for one player and the dealer, who take turns.")
    if rules.peek and rules.surrender == "early" and players > 1:
        raise InputError(
            "With early surrender and a peek, one seat's play would give the hole card away to "
            "the next. For several seats set surrender=late or peek=False."
        )
    if rules.decks:
        # No round may be able to use up the whole shoe.
        hands = rules.decks * _POINTS_IN_A_DECK // _MOST_POINTS_IN_A_HAND
        most = (hands - 1) // rules.max_hands
        if players > most:
            raise InputError(
                f"{rules.decks * 52} cards are too few for {players} seats of up to "
                f"{rules.max_hands} hands each. Seat at most {most}, or add decks."
            )
    return players


@Kernel
def _move(tables: Records, compiled_rules: Records, action: int) -> bool:
    table, rules = tables[0], compiled_rules[0]
    legal, phase = True, DEAL
    if action != _OPEN_ROUND:
        seat = DEALER if table.phase == DEALER_ASKED else table.turn
        legal = bool(observing.legal_actions(table, seat) >> action & 1)
        phase = rounds.answer(table, rules, action)
    while phase < PLAYER_ASKED:
        phase = rounds.perform(table, rules, phase)
    table.phase = phase
    return legal


@Kernel
def _observe(
    tables: Records,
    compiled_rules: Records,
    seat: int,
    observation: NDArray[np.int64],
    mask: NDArray[np.bool_],
) -> None:
    observing.observe(tables[0], compiled_rules[0], seat, observation)
    observing.write_mask(tables[0], compiled_rules[0], seat, mask)
