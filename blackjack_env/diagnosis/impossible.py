"""Finds the stored transitions that cannot have happened, and the bug that would explain them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from blackjack_env.arrays import Booleans, Integers
from blackjack_env.diagnosis.experience import Transitions
from blackjack_env.diagnosis.findings import Finding
from blackjack_env.diagnosis.states import States, distinct_rows
from blackjack_env.layout import PLAY, STICK, TWIST
from blackjack_env.solver.transitions import model_of

_FEWEST_ALIKE = 3  # transitions, to name a bug

_ENDED = -1  # in place of a next state, as a learner may store anything there


class Impossible(NamedTuple):
    """Stored transitions that break one rule."""

    reason: str
    places: Integers
    example: str


class Referee:
    """Knows what can happen in one step."""

    def __init__(self, states: States) -> None:
        self._states, self._outcomes = states, _outcomes(states)

    def impossible(self, stored: Transitions) -> list[Impossible]:
        """Each is listed under the first rule that it breaks."""
        found, listed = [], np.zeros(len(stored.states), bool)
        for reason, broken in self._broken_rules(stored):
            if len(places := np.flatnonzero(broken & ~listed)):
                found.append(Impossible(reason, places, self._told(stored, places[0])))
            listed |= broken
        return found

    def causes(self, stored: Transitions) -> list[Finding]:
        """The bugs that each account for most of the impossible transitions left."""
        left, found = ~self._allows(stored), []
        accounts = self._accounts(stored) if left.any() else {}
        while accounts:
            name = max(accounts, key=lambda name: np.sum(accounts[name][1] & left))
            mark, explained = accounts.pop(name)
            places = np.flatnonzero(explained & left)
            if len(places) < max(_FEWEST_ALIKE, 0.6 * left.sum()):
                break
            counted = f"{len(places):,} of the {len(left):,} stored transitions"
            example = f"Number {places[0]:,} is {self._told(stored, places[0])}."
            found.append(Finding(name, f"{counted} cannot have happened, and {mark}. {example}"))
            left &= ~explained
        return found

    def _accounts(self, stored: Transitions) -> dict[str, tuple[str, Booleans]]:
        """For each bug, its mark and the transitions that bear it. The first wins a tie."""
        states, actions, rewards, next_states, dones, _ = stored
        is_opening = self._states.decides & (self._states.field("twist_count") == 0)
        swapped = np.where(actions <= TWIST, TWIST - actions, actions)
        other_reward = [
            self._allows(stored._replace(rewards=np.full_like(rewards, it))) for it in (-1, 0, 1)
        ]
        return {
            "aliased_observation": ("have one observation as both states", states == next_states),
            "reset_step": (
                "lead to a new deal for no reward",
                ~dones & (rewards == 0) & is_opening[next_states],
            ),
            "swapped_actions": (
                "could have with stick and twist exchanged",
                self._allows(stored._replace(actions=swapped)),
            ),
            "reward_lag": (
                "could have with another step's reward",
                # Scaled or shaped rewards, and returns, are no sign of this bug.
                np.any(other_reward, axis=0) & (rewards % 0.5 == 0).all() & (rewards == 1).any(),
            ),
            "terminal_bootstrap": (
                "could have if they were marked as done",
                self._allows(stored._replace(dones=np.ones_like(dones))),
            ),
        }

    def _allows(self, stored: Transitions) -> Booleans:
        return ~np.any([broken for _, broken in self._broken_rules(stored)], axis=0)

    def _broken_rules(self, stored: Transitions) -> Iterator[tuple[str, Booleans]]:
        before, actions, rewards, after, dones, _ = stored
        field, masks, rules = self._states.field, self._states.masks, self._states.matchup.rules
        yield "nobody decides at that state", ~self._states.decides[before]
        yield "a bust ends the hand", ~dones & ~self._states.decides[after]
        yield "the reward is not a number", ~np.isfinite(rewards)
        if rules.penetration or not field("hand_value").any():
            return
        upcard, twists = field("dealer_upcard"), field("twist_count")
        moves = np.where(masks[before, actions], actions, STICK)
        goes_on = ~dones & (field("question")[before] == PLAY)
        is_same_hand = (rules.max_hands == 1) | (twists[after] > 0)
        yield "the upcard stays the same all round", goes_on & (upcard[before] != upcard[after])
        yield "only a round's last step pays", ~dones & (rewards != 0)
        yield "only a twist goes on with a hand", goes_on & is_same_hand & (moves != TWIST)
        if self._states.shows_fields:  # a wrapper may show two hands alike
            yield "a twist changes the hand", goes_on & is_same_hand & (before == after)
        if self._outcomes:
            steps = np.column_stack([before, actions, rewards, np.where(dones, _ENDED, after)])
            firsts, places = distinct_rows(steps)
            distinct = steps[firsts].round(4).tolist()
            known = np.array([tuple(step) in self._outcomes for step in distinct], bool)
            yield "no cards give that outcome", ~known[places]

    def _told(self, stored: Transitions, at: int) -> str:
        state, action, reward, after, done, _ = (column[at] for column in stored)
        then = "done" if done else f"then {self._states.hand(after)}"
        return f"{self._states.move(state, action)}, reward {reward:g}, {then}"


def _outcomes(states: States) -> set[tuple[float, ...]]:
    """Every (state, action, reward, next state), where the rules have a transition table."""
    rules = states.matchup.rules
    if not states.solution or states.matchup.rival or rules.max_hands > 1 or rules.insurance:
        return set()
    table = model_of(rules.replace(decks=None)).transitions
    numbers = states.numbers_of(states.interface.encode(np.array(list(table))))
    number = dict(zip(table, numbers.tolist(), strict=True))
    return {
        (number[state], action, round(reward, 4), _ENDED if done else number[after])
        for state, row in table.items()
        for action, outcomes in row.items()
        for _, after, reward, done in outcomes
    }
