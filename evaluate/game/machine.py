"""The interface between the game and its views: a question, an action, and the events after it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

from blackjack_env import InputError
from blackjack_env.engine.table.view import Card

Tone = Literal["plain", "strong", "win", "loss", "draw", "coach", "aside", "shuffle", "warning"]

_WORDS_TO_QUIT = ("q", "quit", "exit")


class Welcome(NamedTuple):
    title: str
    rules: str


class Heading(NamedTuple):
    """It opens a round, or the farewell."""

    text: str


class Sentence(NamedTuple):
    text: str
    tone: Tone = "plain"
    lingers: bool = False
    """Whether it is a move of an agent or the dealer, which a view may wait before."""


class ShownHand(NamedTuple):
    name: str
    total: str
    cards: tuple[Card | None, ...]
    in_play: bool = False
    stake: str = ""
    """Once the round is over, what it won or lost."""


class Scene(NamedTuple):
    """The cards that the viewer may see."""

    dealer: ShownHand
    seats: list[list[ShownHand]]
    cards_left: str
    of_rival: bool
    """Whether it is the copy of the table that the other side of a match played."""


class ActionValue(NamedTuple):
    action: str
    value: float
    is_best: bool
    played: bool = False
    agents_probability: float | None = None


class Advice(NamedTuple):
    """The coach's words, and each action's value with the best first."""

    text: str
    hand: str = ""
    values: tuple[ActionValue, ...] = ()
    caveat: str = ""


class Sheet(NamedTuple):
    """Rows by heading. The first `text_columns` hold words, and the rest numbers."""

    rows: list[dict[str, str]]
    text_columns: int = 1


class Settled(NamedTuple):
    """A finished round, in bets, for each name on the scoreboard in its order."""

    rewards: list[float]
    expected: list[float]
    """What their decisions win on average. It is empty unless the game is judged."""


Event = Welcome | Heading | Sentence | Scene | Advice | Sheet | Settled


class Choice(NamedTuple):
    label: str
    action: str


@dataclass(frozen=True)
class Question:
    """`read` turns an action into its meaning, or raises `InputError` to say what is wanted."""

    prompt: str
    read: Callable[[str], Any]
    hint: Callable[[], Advice]
    choices: tuple[Choice, ...] = ()
    default: str = ""
    """The action that an empty answer stands for."""
    keys: str = ""
    """A reminder of the choices and the default, such as `Y/n`, for a view without buttons."""
    takes_a_number: bool = False
    automatic: bool = False
    """Whether nobody is there to answer, so that a view should apply the default."""


Result = TypeVar("Result")
Flow = Generator[Question, Any, Result]


class StateMachine(ABC):
    """It reads no key and shows nothing. `question` is what it waits for, and None at the end."""

    question: Question | None = None

    def __init__(self) -> None:
        self._events: list[Event] = []
        self._flow = self._run()

    def start(self) -> list[Event]:
        return self._advance(None)

    def apply(self, action: str) -> list[Event]:
        """Take an answer as it is typed. One that is refused changes nothing."""
        if self.question is None:
            raise InputError("The game is over.")
        action = action.strip().lower()
        if action in _WORDS_TO_QUIT:
            return self.quit()
        if action == "?":
            return [self.question.hint()]
        return self._advance(self.question.read(action or self.question.default))

    def quit(self) -> list[Event]:
        self.question = None
        self._end()
        return self._take_events()

    @abstractmethod
    def _run(self) -> Flow[None]:
        """The course of the game. It yields each question, and is sent the answer's meaning."""

    @abstractmethod
    def _end(self) -> None: ...

    def _say(self, text: str, tone: Tone = "plain") -> None:
        self._events.append(Sentence(text, tone))

    def _advance(self, answer: Any) -> list[Event]:
        self.question = None  # as it stays if an agent fails
        try:
            self.question = self._flow.send(answer)
        except StopIteration:
            self._end()
        return self._take_events()

    def _take_events(self) -> list[Event]:
        events, self._events = self._events, []
        return events
