"""`AdaptedPolicy`: the one form in which the rest of the library sees a policy."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blackjack_env.arrays import Booleans, Floats, Masks, Observations
from blackjack_env.errors import InputError
from blackjack_env.layout import BET, DOUBLE, SPLIT, STICK, SURRENDER, TWIST
from blackjack_env.policies.answers import Answers, as_array, read_answers
from blackjack_env.policies.functions import (
    advice_for_batch_function,
    expected,
    line_of,
    numbers_of,
    raised,
)
from blackjack_env.policies.interface import Interface
from blackjack_env.policies.protocols import PolicyError
from blackjack_env.rules import Rules

_SHOWN_BY = {DOUBLE: "can_double", SPLIT: "pair", SURRENDER: "can_surrender"}
_QUESTIONS = {"bets": "a bet", "insurance": "insurance", "declare_aces": "an ace's value"}


@dataclass(eq=False, repr=False)
class AdaptedPolicy:
    """Wraps a policy of any form, so that the library can call every policy in the same way.

    It holds the policy and the env that the policy was made for. An attribute that it lacks is
    looked up on `source`, the object that the user gave.
    """

    name: str
    source: Any
    """The object that the user gave, such as a function, a Q-table or a network."""
    function: Any
    """The callable that plays. It takes a batch of its env's observations, and their masks.

    A policy with memory also takes `memory` and `starts`.
    """
    interface: Interface
    has_memory: bool = False
    takes_one_observation: bool = False
    is_users_batch_function: bool = False
    """True for a user's function of a batch. If it fails, other calls are tried to find a fix."""
    repeatable: bool = False
    """True if an observation is known to always get the same answer, so this needs no testing."""
    outputs_vary: bool = False
    """True for a network that was seen to give different outputs for one observation."""
    is_fitted: bool = False
    """True if it was trained, and so cannot be trusted on observations that are new to it."""
    home: AbstractContextManager[Any] = field(default_factory=nullcontext)
    """A context manager entered around each call, for example to run in a user's folder."""
    translation: "Translation | None" = None
    read_as: str | None = None
    """How a network's or a Q-table's numbers are played. None if the policy chooses for itself."""

    @property
    def plays_in_order(self) -> bool:
        """True if the policy takes one observation at a time, and might remember earlier ones.

        Such a policy must see one env's observations in order, and not those of many envs mixed.
        """
        return self.takes_one_observation and not self.repeatable

    def carried_to(self, target: Interface) -> "AdaptedPolicy":
        """Return a copy of this policy that plays in the env `target`, or raise if it cannot.

        The policy is still given observations in the form of the env that it was made for.
        """
        own = self.interface
        translation = Translation(own, target)
        has_one_size = own.encoding == "one-hot" or bool(own.wrappers)
        obstacle = translation.obstacle(self.is_fitted or has_one_size)
        if hasattr(self.function, "lacks"):
            obstacle = obstacle or translation.unknown_opening()
        if obstacle:
            raise PolicyError(
                f"{self.name} was made for {_game(own)} and does not fit {_game(target)}: "
                f"{obstacle}. Make or load it for these rules."
            )
        return replace(self, translation=translation if translation.is_needed else None)

    def answer(
        self, observations: Observations, masks: Masks, memory: Any = None, starts: Any = None
    ) -> tuple[NDArray[Any], Any]:
        """Call the policy on the engine's observations. Return its unchecked output and memory."""
        if self.translation:
            observations, masks = self.translation.inward(observations, masks)
        shown = self.interface.encode(observations.copy())
        answer, memory = self._call(shown, masks.copy(), memory, starts)
        if self.interface.shows_text:
            answer = self.interface.text.actions(answer, observations)
        return as_array(numbers_of(answer)), memory

    def read(self, answer: NDArray[Any], observations: Observations, masks: Masks) -> Answers:
        """Check the policy's output, and return the probability that each action is played."""
        own = observations
        if self.translation:
            own, masks = self.translation.inward(observations, masks)
        missing = np.zeros(len(own), bool)
        if hasattr(self.function, "lacks"):
            missing = self.function.lacks(self.interface.encode(own))
        if answer.dtype.kind not in "biuf" or answer.shape not in (masks.shape, masks.shape[:1]):
            found = f"For a batch of {len(own)} it returned {answer.dtype} of shape {answer.shape}."
            raise self._failure(f"{expected(masks)} {found}", self.interface.encode(own), masks)
        answers = read_answers(answer, self.interface.shown_fields(own), masks, missing)
        if self.translation:
            return answers._replace(
                probabilities=self.translation.outward(answers.probabilities, observations)
            )
        return answers

    def __call__(self, observations: ArrayLike, masks: ArrayLike | None = None) -> Any:
        """Return the policy's actions or probabilities, when a user calls it on a batch."""
        if self.has_memory:
            raise PolicyError(f"{self.name} has memory. Call its step.")
        return self._step(observations, masks)[0]

    @property
    def __name__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<policy {self.name} for {_game(self.interface)}>"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "source":  # `source` is unset during unpickling
            raise AttributeError(name)
        return self._step if name == "step" and self.has_memory else getattr(self.source, name)

    def _step(
        self, observations: Any, masks: Any, memory: Any = None, starts: Booleans | None = None
    ) -> tuple[Any, Any]:
        env = self.translation.target.native if self.translation else self.interface
        shown = np.asarray(observations)
        shape = env.space.shape if env.space.shape is not None else env.sizes and (len(env.sizes),)
        if not shown.ndim or shown.shape[1:] != (shape or ()):
            raise PolicyError(
                f"{self.name} takes a batch of observations, each of them {env}; "
                f"found shape {shown.shape}."
            )
        legal = np.ones((len(shown), env.layout.actions)) if masks is None else masks
        masks = np.asarray(legal, bool)
        if not self.translation:
            return self._call(shown, masks, memory, starts)
        answer, memory = self.answer(shown, masks, memory, starts)
        played = self.read(answer, shown, masks).probabilities
        return played.argmax(axis=1) if answer.ndim == 1 else played, memory

    def _call(self, shown: NDArray[Any], masks: Masks, memory: Any, starts: Any) -> tuple[Any, Any]:
        try:
            with self.home:
                if not self.has_memory:
                    return self.function(shown, masks), None
                returned = self.function(shown, masks, memory, np.array(starts, bool))
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise self._failure(raised(error), shown, masks, error) from error
        if not isinstance(returned, tuple) or len(returned) != 2:
            raise PolicyError("The policy's step must return two things: (actions, memory).")
        return returned

    def _failure(
        self, cause: str, shown: NDArray[Any], masks: Masks, error: BaseException | None = None
    ) -> PolicyError:
        given = "a batch, its masks, the memory and the starts"
        if not self.has_memory:
            given = "a batch and its masks"
        message = f"{cause} It is given {given}. Each row is {self.interface}.{line_of(error)}"
        if self.is_users_batch_function:
            with self.home:
                message += advice_for_batch_function(self.function, self.interface, shown, masks)
        return PolicyError(message)


def _game(interface: Interface) -> str:
    return f"{'the dealer of ' * (interface.seat == 'dealer')}{interface.rules}"


@dataclass(frozen=True)
class Translation:
    """Lets a policy that was made for the game `own` play the game `target`.

    Observations are matched by the names of their fields, and actions by their meaning.
    """

    own: Interface
    target: Interface

    @property
    def is_needed(self) -> bool:
        own, target = self.own, self.target
        return (own.layout.fields, _moves(own.rules), own.rules.bets, _observed(own)) != (
            (target.layout.fields, _moves(target.rules), target.rules.bets, _observed(target))
        )

    def obstacle(self, is_fitted: bool) -> str | None:
        """Return why the policy cannot play the target game, or None if it can.

        A trained policy (`is_fitted`) must pass a stricter test: the target game must have no
        observation field, field value or move that the policy never saw in training.
        """
        own, target = self.own, self.target
        had, given = _observed(own), _observed(target)
        if unseen := [field for field in had if field not in (*given, "question")]:
            return f"it observes {', '.join(unseen)}, which these rules do not show"
        for rule, question in _QUESTIONS.items():
            if getattr(target.rules, rule) and not getattr(own.rules, rule):
                return f"it has no answer when asked for {question}"
        if target.rules.bets and (absent := set(own.rules.bets or ()) - set(target.rules.bets)):
            return f"it may bet {min(absent)}, which is not on offer"
        if target.rules.goal and own.rules.bets != target.rules.bets:
            return "it was made for other bets, and its chips may not cover them"
        if not is_fitted:
            return None
        if new := [field for field in given if field not in had]:
            return f"it observes {', '.join(had)}; these rules add {', '.join(new)}"
        if _moves(target.rules) - _moves(own.rules):
            return "these rules have a move that it has never met"
        wider = [field for field, size in given.items() if size > had[field]]
        return f"{wider[0]} goes higher here than it has ever seen" if wider else None

    def unknown_opening(self) -> str | None:
        """Return why a lookup table cannot play the target game's two-card hands, or None.

        The reason names a two-card decision that occurs in the target game but never in the
        policy's own game, so that the table has no entry for it.
        """
        own, target = self.own, self.target
        if own.rules == target.rules or not own.rules.has_casino_moves:
            return None
        if not (known := own.every_observation()) or not (met := target.every_observation()):
            return None
        seen, masks = self.inward(*met)
        openings = seen[(own.layout.column(seen, "twist_count") == 0) & (masks.sum(axis=1) > 1)]
        strides = own.layout.strides
        for new in openings[~np.isin(openings @ strides, known[0] @ strides)][:1]:
            return f"it has no entry for {dict(zip(own.layout.fields, new.tolist(), strict=True))}"
        return None

    def inward(self, observations: Observations, masks: Masks) -> tuple[Observations, Masks]:
        """Convert the target game's observations and masks to the layout of the policy's own game.

        A move that the policy's own game does not have is hidden from the policy.
        """
        own, column = self.own.layout, self.target.layout.column
        moves = sorted(_moves(self.own.rules) & _moves(self.target.rules))
        hidden = {field for move, field in _SHOWN_BY.items() if move not in moves}
        shown = _observed(self.own).keys() - hidden
        fields = [column(observations, field) * (field in shown) for field in own.fields]
        legal = np.zeros((len(masks), own.actions), bool)
        legal[:, moves] = masks[:, moves]
        bets = np.arange(own.actions) < len(self.own.rules.bets or ())
        betting = column(observations, "question") == BET
        legal[betting] = masks[betting, : own.actions] if self.target.rules.goal else bets
        return np.column_stack(fields), legal

    def outward(self, probabilities: Floats, observations: Observations) -> Floats:
        """Convert the policy's action probabilities to probabilities of the target game's actions.

        A move such as "stick" has the same action number in both games. A bet is matched by its
        amount, as the same amount may have different action numbers in the two games.
        """
        layout, offered = self.target.layout, self.target.rules.bets
        moves = probabilities @ np.eye(probabilities.shape[1], layout.actions)
        if not offered:
            return moves
        actions = [offered.index(bet) for bet in self.own.rules.bets or ()]
        bets = probabilities[:, : len(actions)] @ np.eye(layout.actions)[actions]
        return np.where(layout.column(observations, "question")[:, None] == BET, bets, moves)


def _observed(interface: Interface) -> dict[str, int]:
    """Return how many values each observation field can take, leaving out a hidden upcard."""
    sizes = dict(zip(interface.layout.fields, interface.layout.sizes, strict=True))
    if interface.seat == "player" and interface.rules.dealer_shows == "none":
        del sizes["dealer_upcard"]
    return sizes


def _moves(rules: Rules) -> set[int]:
    allowed = {
        DOUBLE: rules.double_on != "none",
        SPLIT: rules.max_hands > 1,
        SURRENDER: rules.surrender != "none",
    }
    return {STICK, TWIST, *(move for move in allowed if allowed[move])}
