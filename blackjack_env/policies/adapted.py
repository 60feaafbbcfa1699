"""`AdaptedPolicy`: the one form that a policy has past the border."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blackjack_env.arrays import Booleans, Floats, Masks, Observations
from blackjack_env.errors import InputError
from blackjack_env.layout import BET, DOUBLE, SPLIT, STICK, SURRENDER, TWIST
from blackjack_env.policies.answers import Answers, as_array, read_answers
from blackjack_env.policies.interface import Interface
from blackjack_env.policies.protocols import PolicyError
from blackjack_env.rules import Rules

_SHOWN_BY = {DOUBLE: "can_double", SPLIT: "pair", SURRENDER: "can_surrender"}
_QUESTIONS = {"bets": "a bet", "insurance": "insurance", "declare_aces": "an ace's value"}


@dataclass(frozen=True)
class Translation:
    """Lets a policy that was made for the game `own` play at `table`."""

    own: Interface
    table: Interface

    @property
    def is_needed(self) -> bool:
        own, table = self.own, self.table
        return (own.layout.fields, _moves(own.rules), own.rules.bets, _observed(own)) != (
            (table.layout.fields, _moves(table.rules), table.rules.bets, _observed(table))
        )

    def obstacle(self, is_fitted: bool) -> str | None:
        """Why it cannot play there. One that is fitted to its game must meet nothing new."""
        own, table = self.own, self.table
        had, given = _observed(own), _observed(table)
        if unseen := [field for field in had if field not in (*given, "question")]:
            return f"it observes {', '.join(unseen)}, which these rules do not show"
        for rule, question in _QUESTIONS.items():
            if getattr(table.rules, rule) and not getattr(own.rules, rule):
                return f"it has no answer when asked for {question}"
        if table.rules.bets and (absent := set(own.rules.bets or ()) - set(table.rules.bets)):
            return f"it may bet {min(absent)}, which is not on offer"
        if table.rules.goal and own.rules.bets != table.rules.bets:
            return "it was made for other bets, and its chips may not cover them"
        if not is_fitted:
            return None
        if new := [field for field in given if field not in had]:
            return f"it observes {', '.join(had)}; these rules add {', '.join(new)}"
        if _moves(table.rules) - _moves(own.rules):
            return "these rules have a move that it has never met"
        wider = [field for field, size in given.items() if size > had[field]]
        return f"{wider[0]} goes higher here than it has ever seen" if wider else None

    def unknown_opening(self) -> str | None:
        """A two-card decision here that its own game never shows, as where doubling differs."""
        own, table = self.own, self.table
        if own.rules == table.rules or not own.rules.has_casino_moves:
            return None
        if not (known := own.every_observation()) or not (met := table.every_observation()):
            return None
        seen, masks = self.inward(*met)
        openings = seen[(own.layout.column(seen, "twist_count") == 0) & (masks.sum(axis=1) > 1)]
        strides = own.layout.strides
        for new in openings[~np.isin(openings @ strides, known[0] @ strides)][:1]:
            return f"it has no entry for {dict(zip(own.layout.fields, new.tolist(), strict=True))}"
        return None

    def inward(self, observations: Observations, masks: Masks) -> tuple[Observations, Masks]:
        """The table's as its own game's. A move that its own game lacks is hidden from it."""
        own, column = self.own.layout, self.table.layout.column
        moves = sorted(_moves(self.own.rules) & _moves(self.table.rules))
        hidden = {field for move, field in _SHOWN_BY.items() if move not in moves}
        shown = _observed(self.own).keys() - hidden
        fields = [column(observations, field) * (field in shown) for field in own.fields]
        legal = np.zeros((len(masks), own.actions), bool)
        legal[:, moves] = masks[:, moves]
        bets = np.arange(own.actions) < len(self.own.rules.bets or ())
        betting = column(observations, "question") == BET
        legal[betting] = masks[betting, : own.actions] if self.table.rules.goal else bets
        return np.column_stack(fields), legal

    def outward(self, probabilities: Floats, observations: Observations) -> Floats:
        """Its own legal actions as the table's: a move keeps its number, and a bet its amount."""
        layout, offered = self.table.layout, self.table.rules.bets
        moves = probabilities @ np.eye(probabilities.shape[1], layout.actions)
        if not offered:
            return moves
        actions = [offered.index(bet) for bet in self.own.rules.bets or ()]
        bets = probabilities[:, : len(actions)] @ np.eye(layout.actions)[actions]
        return np.where(layout.column(observations, "question")[:, None] == BET, bets, moves)


def _observed(interface: Interface) -> dict[str, int]:
    """The fields that tell the seat something, and how many values each takes."""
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


@dataclass(eq=False, repr=False)
class AdaptedPolicy:
    """A policy and the env that it was made for. It has the attributes of its `source` too."""

    name: str
    source: Any
    """What the user gave."""
    function: Any
    """Of a batch as the env shows it and the masks; with memory, also of that and the starts."""
    interface: Interface
    has_memory: bool = False
    takes_one_observation: bool = False
    repeatable: bool = False
    is_fitted: bool = False
    """It was trained, and so means nothing at an observation that its own game cannot show."""
    home: AbstractContextManager[Any] = field(default_factory=nullcontext)
    """What its code runs in."""
    translation: Translation | None = None
    read_as: str | None = None
    """How the outputs of a network or a table are read. None if it chooses for itself."""

    @property
    def plays_in_order(self) -> bool:
        """Whether it may count on meeting its observations one by one, as at a single table."""
        return self.takes_one_observation and not self.repeatable

    def carried_to(self, table: Interface) -> "AdaptedPolicy":
        """The same policy in another env, where it is still shown its own env's observations."""
        own = self.interface
        translation = Translation(own, table)
        has_one_size = own.encoding == "one-hot" or bool(own.wrappers)
        obstacle = translation.obstacle(self.is_fitted or has_one_size)
        if hasattr(self.function, "lacks"):
            obstacle = obstacle or translation.unknown_opening()
        if obstacle:
            raise PolicyError(
                f"{self.name} was made for {_game(own)} and does not fit {_game(table)}: "
                f"{obstacle}. Make or load it for these rules."
            )
        return replace(self, translation=translation if translation.is_needed else None)

    def answer(
        self, observations: Observations, masks: Masks, memory: Any = None, starts: Any = None
    ) -> tuple[NDArray[Any], Any]:
        """One call, on the engine's observations. Gives the answer, for `read`, and the memory."""
        if self.translation:
            observations, masks = self.translation.inward(observations, masks)
        shown = self.interface.encode(observations.copy())
        answer, memory = self._call(shown, masks.copy(), memory, starts)
        if self.interface.shows_text:
            answer = self.interface.text.actions(answer, observations)
        return as_array(answer), memory

    def read(self, answer: NDArray[Any], observations: Observations, masks: Masks) -> Answers:
        """What the table does with that answer."""
        own = observations
        if self.translation:
            own, masks = self.translation.inward(observations, masks)
        missing = np.zeros(len(own), bool)
        if hasattr(self.function, "lacks"):
            missing = self.function.lacks(self.interface.encode(own))
        if answer.dtype.kind not in "biuf" or answer.shape not in (masks.shape, masks.shape[:1]):
            raise PolicyError(
                f"The policy must return an action's number, or {masks.shape[1]} probabilities, "
                f"for each observation. For {len(own)} it returned {answer.dtype} of shape "
                f"{answer.shape}. {self._how_it_is_called()}"
            )
        answers = read_answers(answer, self.interface.shown_fields(own), masks, missing)
        if self.translation:
            return answers._replace(
                probabilities=self.translation.outward(answers.probabilities, observations)
            )
        return answers

    def __call__(self, observations: ArrayLike, masks: ArrayLike | None = None) -> Any:
        """For a user's own loop: its answer to a batch of its env's observations."""
        if self.has_memory:
            raise PolicyError(f"{self.name} has memory. Call its step.")
        return self._step(observations, masks)[0]

    @property
    def __name__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<policy {self.name} for {_game(self.interface)}>"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "source":  # not there while it is unpickled
            raise AttributeError(name)
        return self._step if name == "step" and self.has_memory else getattr(self.source, name)

    def _step(
        self, observations: Any, masks: Any, memory: Any = None, starts: Booleans | None = None
    ) -> tuple[Any, Any]:
        env = self.translation.table.native if self.translation else self.interface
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
            raise PolicyError(
                f"The policy raised {type(error).__name__}: {error}. {self._how_it_is_called()}"
            ) from error
        if not isinstance(returned, tuple) or len(returned) != 2:
            raise PolicyError("The policy's step must return two things: (actions, memory).")
        return returned

    def _how_it_is_called(self) -> str:
        if self.takes_one_observation:
            return f"It is given one observation: {self.interface}."
        return "It is given a batch and its masks: wrap a function of one in per_observation."


def _game(interface: Interface) -> str:
    return f"{'the dealer of ' * (interface.seat == 'dealer')}{interface.rules}"
