"""The interface between the game and its two views, the terminal and the browser.

The game asks a `Question`. A view sends the answer, and gets back a list of events to show.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

from blackjack_env import InputError
from blackjack_env.engine.table.view import Card
from blackjack_env.output.text_tables import two_digits

Tone = Literal[
    "plain", "strong", "aside", "definition", "warning", "coach", "shuffle",
    "win", "loss", "draw",  # the result of a round
    "right", "wrong",  # the marking of an answer in a drill
]  # fmt: skip

_WORDS_TO_QUIT = ("q", "quit", "exit")


class Unit(NamedTuple):
    """What a game's values and costs are measured in."""

    name: str
    measure: str
    """A heading for a list of action values, such as "Expected return, in bets"."""
    scale: int = 1
    """The factor that converts the solver's values to this unit, such as 100 for percent."""
    decimals: int = 3

    def number(self, cost: float) -> str:
        """Return a cost as text, with extra decimals if it would otherwise read as 0."""
        is_tiny = 0 < abs(cost) < 10**-self.decimals
        return two_digits(cost) if is_tiny else f"{cost:z,.{self.decimals}f}"

    def amount(self, cost: float) -> str:
        return f"{self.number(cost)} {self.name}"

    def value(self, value: float) -> str:
        return f"{value:z.2f}%" if self == POINTS else f"{value:+z.3f}"

    @property
    def given_away_means(self) -> str:
        lost = "probability of reaching the goal" if self == POINTS else "expected return"
        return f"Given away is the {lost} lost by not choosing best, in {self.name}."


BETS = Unit("bets", "Expected return, in bets")  # where every bet counts as 1
CHIPS = Unit("chips", "Expected return, in chips")  # where the rules list the bets
POINTS = Unit("percentage points", "Probability of reaching the goal", scale=100, decimals=2)


class Welcome(NamedTuple):
    title: str
    rules: str


class Heading(NamedTuple):
    """The start of a round, or of the verdict at the end of the game."""

    text: str


class Sentence(NamedTuple):
    text: str
    tone: Tone = "plain"
    lingers: bool = False
    """True for a move of an agent or the dealer. A view may pause before it shows one."""


class ShownHand(NamedTuple):
    name: str
    total: str
    cards: tuple[Card | None, ...]
    in_play: bool = False
    stake: str = ""
    """What is bet on the hand, or, once the round is over, what it won or lost."""


class Scene(NamedTuple):
    """The cards that the viewer may see."""

    dealer: ShownHand
    seats: list[list[ShownHand]]
    cards_left: str
    of_rival: bool
    """True if these are the agent's cards in a match, and False if they are the person's."""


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
    unit: Unit = BETS
    caveat: str = ""


class Sheet(NamedTuple):
    """A text table. Its first `text_columns` hold words, and the rest hold numbers."""

    rows: list[dict[str, str]]
    """Each row maps the headings to its cells."""
    text_columns: int = 1
    title: str = ""


class Standing(NamedTuple):
    """A participant's result so far, and the part of it that is due to skill. The rest is luck."""

    result: float
    """The winnings so far. In a goal game it is the probability of reaching the goal from here."""
    skill: float
    """What the same decisions would give on average."""


class Settled(NamedTuple):
    """The event that ends a round. Each list has an entry for everyone on the scoreboard."""

    rewards: list[float]
    standings: list[Standing]
    """Each participant's result and skill so far. Empty if decisions are not being judged."""


class Replay(NamedTuple):
    """The settings that would deal this game's cards again."""

    seed: int
    rounds: int | None


Event = Welcome | Heading | Sentence | Scene | Advice | Sheet | Settled | Replay


class Choice(NamedTuple):
    label: str
    action: str


@dataclass(frozen=True)
class Question:
    """A question that the game needs answered. `read` parses an answer, or raises `InputError`."""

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
    """The base of a game that does no input or output, so that any interface can drive it.

    Call `start`, and then `apply` with an answer to each `question`. Both return events to show.
    `question` is None once the game is over.
    """

    question: Question | None = None

    def __init__(self) -> None:
        self._events: list[Event] = []
        self._flow = self._run()

    def start(self) -> list[Event]:
        return self._advance(None)

    def apply(self, action: str) -> list[Event]:
        """Answer the current question with the text that was typed, and return the events to show.

        An invalid answer raises `InputError`, and changes nothing.
        """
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
        """Play the whole game. This generator yields each question, and is sent its answer."""

    @abstractmethod
    def _end(self) -> None: ...

    def _say(self, text: str, tone: Tone = "plain") -> None:
        self._events.append(Sentence(text, tone))

    def _advance(self, answer: Any) -> list[Event]:
        self.question = None  # so that the game is over if an agent raises an error
        try:
            self.question = self._flow.send(answer)
        except StopIteration:
            self._end()
        return self._take_events()

    def _take_events(self) -> list[Event]:
        events, self._events = self._events, []
        return events
