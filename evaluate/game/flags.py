"""The game's flags, and the combinations of them that it refuses."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from tyro.conf import FlagCreatePairsOff, arg

from blackjack_env import InputError, Rules
from blackjack_env.errors import whole_number
from blackjack_env.layout import MAX_SEATS, Seat
from evaluate.cli import Count, OptionalCount, RuleFlags

MAX_ROUNDS = 10**9
MAX_SEED = 2**32 - 1
MAX_PAUSE = 10

_Policy = Annotated[str | None, arg(metavar="POLICY")]
_Policies = Annotated[list[str] | None, arg(name="with", metavar="POLICY...")]

_DEALING = "The dealer's chair"
_NOT_IN_A_DRILL = (
    _DEALING,
    "--against",
    "--watch",
    "--dealer",
    "--with",
    "--players",
    "--bankroll",
)
_CLASHES = (
    ("--against", "--with", "a match is played at a table for one"),
    ("--against", "--players", "a match is played at a table for one"),
    ("--watch", "--players", "nobody plays while you watch"),
    ("--watch", "--bankroll", "agents play for bets, not for money"),
    (_DEALING, "--against", "the player whom you deal to is named with --opponent"),
    (_DEALING, "--watch", "to watch an agent deal, name it with --dealer"),
    (_DEALING, "--dealer", "a table has one dealer"),
    (_DEALING, "--with", "you deal to one player"),
    (_DEALING, "--players", "you deal to one player"),
    (_DEALING, "--bankroll", "the dealer plays for bets, not for money"),
    *(("--drill", flag, "a drill is for you alone, without money") for flag in _NOT_IN_A_DRILL),
)


@dataclass(frozen=True)
class PlayFlags:
    """Play blackjack against the dealer or an agent. At any question, ? gives a hint and q quits.

    A POLICY is a run folder, latest, optimal, basic, hi-lo, equilibrium, random and so on.
    """

    web: FlagCreatePairsOff[bool] = False
    """Play in the browser. The other flags set the choices that the page starts with."""
    port: Count = 8021
    """The port that --web listens on, at 127.0.0.1. Give 0 for any free port."""
    drill: Annotated[Literal["hands", "count"] | None, arg(metavar="hands|count")] = None
    """Practise the hands that you get wrong or have not seen, or keeping the Hi-Lo count."""
    against: _Policy = None
    """Play a match against this agent, which gets the same deals as you."""
    watch: _Policy = None
    """This agent takes your seat while you look on."""
    dealer: _Policy = None
    """This agent is the dealer, in the twist games."""
    seat: Annotated[Seat, arg(metavar="player|dealer")] = "player"
    """Your seat. You can be the dealer in the twist games."""
    opponent: _Policy = None
    """The agent that you deal to. It implies --seat dealer, where the default is optimal."""
    with_: _Policies = None
    """These agents sit beside you. The game's dealer must play last, as in vegas."""
    players: Count = 1
    """How many people share the keyboard, each with a bet and a balance."""
    coach: FlagCreatePairsOff[bool] = False
    """Show each choice's value after a move, and the count if the shoe lasts several rounds."""
    bankroll: Annotated[str | None, arg(metavar="AMOUNT|none")] = None
    """Play for money, starting from this balance. Give none to play without money."""
    rounds: OptionalCount = None
    """Stop after this many rounds."""
    seed: OptionalCount = None
    """The same seed deals the same cards."""
    scores: Annotated[Path | None, arg(metavar="PATH")] = None
    """The file that keeps your scores. Default: the one in your data folder."""
    pause: Annotated[float, arg(metavar="SECONDS")] = 0.4
    """How long the terminal pauses before each move of an agent or the dealer."""
    run_code_from_zip: FlagCreatePairsOff[bool] = False
    """Allow a bare Stable-Baselines3 .zip as a POLICY. Loading one runs code from the file."""
    rules: RuleFlags = field(default_factory=RuleFlags)

    def check(self) -> None:
        whole_number("--port", self.port, 0, 2**16 - 1)
        whole_number("--players", self.players, 1, MAX_SEATS)
        if self.rounds is not None:
            whole_number("--rounds", self.rounds, 1, MAX_ROUNDS)
        if self.seed is not None:
            whole_number("--seed", self.seed, 0, MAX_SEED)
        if not 0 <= self.pause <= MAX_PAUSE:
            raise InputError(f"--pause must be from 0 to {MAX_PAUSE} seconds, not {self.pause:g}.")
        if self.with_ == []:
            raise InputError("--with needs at least one policy, as in --with basic random.")
        if self.seats > MAX_SEATS:
            raise InputError(
                f"--players and --with ask for {self.seats} seats. A table has {MAX_SEATS}."
            )
        self._refuse_clashes()

    def check_for_a_goal(self, rules: Rules) -> None:
        """Refuse the flags that make no sense in a game that is played to a goal."""
        wants_money = (self.bankroll or "none").strip().lower() != "none"
        for flag, given in {"--bankroll": wants_money, "--drill": self.drill}.items():
            if given:
                raise InputError(f"{rules} is played for its own chips, to a goal. Drop {flag}.")

    @property
    def seats(self) -> int:
        return self.players + len(self.with_ or ())

    @property
    def dealing(self) -> bool:
        """Whether the person plays as the dealer."""
        return self.seat == "dealer" or self.opponent is not None

    @property
    def judged(self) -> bool:
        """Whether each decision is compared with best play, so that mistakes can be reported."""
        return self.web or self.coach or self.against is not None or self.watch is not None

    def _refuse_clashes(self) -> None:
        given = {
            _DEALING: self.dealing,
            "--drill": self.drill is not None,
            "--dealer": self.dealer is not None,
            "--against": self.against is not None,
            "--watch": self.watch is not None,
            "--with": self.with_ is not None,
            "--players": self.players > 1,
            "--bankroll": self.bankroll is not None,
        }
        for one, other, reason in _CLASHES:
            if given[one] and given[other]:
                raise InputError(f"{one} cannot go with {other}: {reason}. Leave one out.")
