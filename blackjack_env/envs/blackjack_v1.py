"""A replacement for Gymnasium's `Blackjack-v1`, so that tutorials written for it run unchanged."""

from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Discrete, Tuple

from blackjack_env.compiled.interpreter import interpreted
from blackjack_env.engine import starts
from blackjack_env.engine.records import table_seeds
from blackjack_env.env import BlackjackEnv, fixed
from blackjack_env.errors import InputError, whole_number
from blackjack_env.layout import ACE, DEALER, TEN
from blackjack_env.policies.env_inspection import blackjack_v1_rules
from blackjack_env.solver.transitions import State, TransitionTable, blackjack_v1_model

Observation = tuple[int, int, int]


class _OpenCards(BlackjackEnv):
    """The inner env of our `Blackjack-v1`, which exposes its hidden cards and its random state."""

    _card_streams: tuple[int, ...] = ()  # as last handed to a generator

    def card_values(self) -> tuple[list[int], list[int]]:
        """Return the values of the player's cards and of the dealer's, hidden ones included."""
        laid = self._table["laid"][0, : self._table["laid_count"][0]].tolist()
        player, dealer = (
            [min(card % 13 + 1, TEN) for card, held_by, _, _ in laid if held_by == seat]
            for seat in (0, DEALER)
        )
        return player, dealer

    def lay_hands(self, player: list[int], dealer: list[int]) -> None:
        """Replace both hands with these card values, and ask the player to move."""
        interpreted(starts.lay_hands)(self._table, self._game.compiled_rules, player, dealer)
        self._dealt = self._playing = True

    def play(self, owner: Any, move: Any, given: Any) -> tuple[Observation, float, bool]:
        """Reset or step by calling `move(given)`, and return (observation, reward, episode over).

        The engine's random state is read from `owner.np_random` first, and stored back there
        afterwards. So a user who restores that generator's state gets the same cards again.
        """
        bits = owner._np_random and owner._np_random.bit_generator
        if getattr(bits, "card_streams", None) is not self._card_streams:  # set or seeded since
            bits = owner.np_random.bit_generator
            self._streams_in_shoe[0] = bits.card_streams
        reward, over, _, _ = move(given)
        bits.card_streams = self._card_streams = self._streams_in_shoe.item()
        total, usable_ace, upcard, _ = self._observation.tolist()
        return (total, upcard, usable_ace), reward, over

    def __getstate__(self) -> dict[str, Any]:
        """Return the state to pickle, without a cached NumPy view that copying would disconnect."""
        return {name: value for name, value in vars(self).items() if name != "_streams_in_shoe"}

    @cached_property
    def _streams_in_shoe(self) -> Any:
        return self._table["shoe"][["shuffles", "draws"]]


class BlackjackV1StandIn(gymnasium.Env[Any, Any]):
    """The env `blackjack_env/Blackjack-v1`. An observation is (total, upcard, usable ace).

    With `sab`, the rules are `sutton-barto`. Without it a natural is an ordinary 21, except that it
    pays 1.5 when it wins if `natural` is set. As in Gymnasium, `sab` overrides `natural`.

    `player` and `dealer` are lists of card values, which can be read, set or changed in place.
    Restoring the state of `np_random` replays the cards. The reset options are `cards` and
    `observation`.
    """

    metadata = BlackjackEnv.metadata
    rules, natural, sab = fixed(), fixed(), fixed()

    def __init__(
        self, render_mode: str | None = None, natural: bool = False, sab: bool = True
    ) -> None:
        self.rules = blackjack_v1_rules(natural, sab)
        self._env = _OpenCards(self.rules, render_mode=render_mode)
        self.render_mode, self.natural, self.sab = render_mode, natural, sab
        self.observation_space = Tuple([Discrete(32), Discrete(11), Discrete(2)])
        self.action_space = Discrete(2)
        self._hands: list[list[int]] | None = None  # kept once read, as the caller may change them
        self._hands_were_set = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        opening = self._env._checked_opening(options and in_native_order(options))
        super().reset(seed=seed)
        self._hands, self._hands_were_set = None, False
        return self._env.play(self, self._env._begin, opening)[0], {}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if self._hands:
            self._lay_changed_hands()
        seen, reward, over = self._env.play(self, self._env._act, action)
        if self._hands:
            self._hands[0][:], self._hands[1][:] = self._env.card_values()
        return seen, reward, over, False, {}

    def render(self) -> Any:
        self._lay_changed_hands()
        return self._env.render()

    @property
    def player(self) -> list[int]:
        return self._held()[0]

    @player.setter
    def player(self, cards: list[int]) -> None:
        self._held()[0], self._hands_were_set = list(cards), True

    @property
    def dealer(self) -> list[int]:
        """The values of the dealer's cards, with the upcard first."""
        return self._held()[1]

    @dealer.setter
    def dealer(self, cards: list[int]) -> None:
        self._held()[1], self._hands_were_set = list(cards), True

    @property
    def np_random(self) -> np.random.Generator:
        self._np_random = replayable(self._np_random or super().np_random)
        return self._np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._np_random, self._np_random_seed = generator, -1

    @property
    def P(self) -> TransitionTable:
        """The transition table. Where naturals count, a drawn soft 21 is `(11, upcard, 1)`."""
        return blackjack_v1_model(self.rules).transitions

    @property
    def initial_state_distrib(self) -> dict[State, float]:
        return blackjack_v1_model(self.rules).starts

    def _get_obs(self) -> Observation:
        """Return the observation. Textbook code calls this after setting the hands."""
        if not (self.player and self.dealer):
            raise ResetNeeded("Call reset(), or set both player and dealer.")
        usable_ace = ACE in self.player and sum(self.player) <= 11
        return sum(self.player) + 10 * usable_ace, self.dealer[0], int(usable_ace)

    def _held(self) -> list[list[int]]:
        self._hands = self._hands or list(self._env.card_values())
        return self._hands

    def _lay_changed_hands(self) -> None:
        if self._hands and (self._hands_were_set or self._hands != list(self._env.card_values())):
            self._env.lay_hands(_checked("player", self.player), _checked("dealer", self.dealer))
            self._hands_were_set = False


def in_native_order(options: dict[str, Any] | None) -> dict[str, Any] | None:
    """Convert this env's reset options to those of `BlackjackEnv`.

    A start from an observation is given the fewest cards that make its total.
    """
    if not options or options.get("observation") is None:
        return options
    if np.shape(given := options["observation"]) != (3,):
        raise InputError(f"observation must be (total, upcard, usable ace), not {given!r}.")
    total, upcard, usable_ace = given
    drawn_21 = (total, usable_ace) in ((21, 0), (11, 1))
    return options | {"observation": (21 if drawn_21 else total, usable_ace, upcard, int(drawn_21))}


def _checked(name: str, cards: list[int]) -> list[int]:
    values = [whole_number(f"A card of env.{name} (1 is an ace)", card, ACE, TEN) for card in cards]
    if len(values) < 2 or sum(values) > 21:
        raise InputError(f"env.{name} must be two cards or more that are not bust, not {cards}.")
    return values


_PLAIN_STATE: Any = np.random.PCG64.state


class PCG64(np.random.PCG64):
    """NumPy's bit generator, with the engine's random streams as an extra part of its state.

    It keeps NumPy's class name, because that name is stored in the state. Drawing numbers from it
    changes no card.
    """

    card_streams: tuple[int, ...] | None = None

    @property  # type: ignore[override]
    def state(self) -> dict[str, Any]:
        return _PLAIN_STATE.__get__(self) | {"card_streams": self.card_streams}

    @state.setter
    def state(self, state: dict[str, Any]) -> None:
        _PLAIN_STATE.__set__(self, state)
        self.card_streams = state.get("card_streams")


def replayable(generator: np.random.Generator) -> np.random.Generator:
    """Return a generator whose saved state also includes the engine's random state for dealing.

    If `generator` is already of that kind, it is returned. Otherwise a new one continues from it.
    """
    bits = generator.bit_generator
    if getattr(bits, "card_streams", None):
        return generator
    seed = int(table_seeds(generator, 1)[0])
    if not isinstance(bits, PCG64):
        state, bits = bits.state, PCG64(seed)
        if state["bit_generator"] == "PCG64":
            bits.state = dict(state)
        generator = np.random.Generator(bits)
    bits.card_streams = (seed, seed)
    return generator
