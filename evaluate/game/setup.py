"""From the flags to a session, with everybody in their place."""

import secrets
from typing import TYPE_CHECKING, Any

import numpy as np

from blackjack_env import InputError, Rules
from blackjack_env.envs.table import Table
from blackjack_env.layout import DEALER, Seat
from blackjack_env.matchup import Matchup
from evaluate.game.bankroll import Bankroll
from evaluate.game.flags import PlayFlags
from evaluate.game.play.agent import Agent
from evaluate.game.play.judge import Judge
from evaluate.game.play.participants import YOU, Participant, Person
from evaluate.game.screen.terminal import Terminal
from evaluate.game.session import Session
from evaluate.game.storage.database import scores_path
from evaluate.game.storage.records import ScoreFile, ScoreRecord

if TYPE_CHECKING:
    from agents.runs.run import Run

_SEEDS = 10**6  # few enough digits to type again
_USUAL_OPPONENT = "optimal"


def open_session(flags: PlayFlags) -> Session:
    """Everything that can be refused is refused here, before the banner."""
    flags.check()
    rules = _rules(flags)
    seed = secrets.randbelow(_SEEDS) if flags.seed is None else flags.seed
    bankroll = Bankroll.of("none" if flags.dealing else flags.bankroll, rules, flags.players)
    table = _table(flags, rules, seed)
    terminal = Terminal(flags.pause)
    scores = ScoreFile(scores_path(flags.scores), terminal.warn)
    agents = _AgentLoader(rules, seed, flags.run_code_from_zip)
    watched = [] if flags.watch is None else [agents.load(flags.watch)]
    rival = None if flags.against is None else agents.load(flags.against)
    seated: list[Participant]
    dealer: Participant | None
    other_side: Any
    if flags.dealing:
        opponent = agents.load(name := flags.opponent or _USUAL_OPPONENT)
        record = ScoreRecord(scores, rules, _recorded_name(name, "player"), DEALER)
        seated, dealer, other_side = [opponent], Person(YOU, record), opponent
    else:
        dealer = other_side = None if flags.dealer is None else agents.load(flags.dealer, "dealer")
        seated = [*(watched or _people(flags, rules, scores)), *map(agents.load, flags.with_ or ())]
    seat: Seat = "dealer" if flags.dealing else "player"
    judge = Judge(Matchup(rules, seat, other_side and other_side.policy))
    if flags.judged:
        judge.prepare()
    return Session(flags, seed, terminal, scores, bankroll, judge, table, seated, rival, dealer)


class _AgentLoader:
    """Gives each agent a name and a random stream of its own."""

    def __init__(self, rules: Rules, seed: int, allow_code: bool) -> None:
        self._rules, self._seed, self._allow_code = rules, seed, allow_code
        self._names: list[str] = []

    def load(self, policy: str, seat: Seat = "player") -> Agent:
        from agents.loading import load_policy  # late: a game without agents starts without it

        loaded = load_policy(policy, self._rules, seat=seat, allow_code=self._allow_code)
        run = _run(policy, seat)
        name = run.folder.resolve().name if run else policy.strip()
        self._names.append(name)
        if (namesakes := self._names.count(name)) > 1 and seat == "player":
            name = f"{name} {namesakes}"
        generator = np.random.default_rng([self._seed, len(self._names)])
        return Agent(name, loaded, self._rules, generator)


def _run(policy: str, seat: Seat) -> "Run | None":
    from agents.loading import find_run

    if not policy.strip():
        raise InputError("The name of a policy is empty. Try optimal, or a run folder.")
    return find_run(policy, seat)


def _rules(flags: PlayFlags) -> Rules:
    """Unless the flags say otherwise, those of the first run that is named."""
    players = [flags.watch, flags.against, flags.opponent, *(flags.with_ or ())]
    named: list[tuple[str | None, Seat]] = [(name, "player") for name in players]
    named.append((flags.dealer, "dealer"))
    runs = [run for name, seat in named if name is not None and (run := _run(name, seat))]
    return flags.rules.resolve(runs[0].config.rules if runs else None)


def _table(flags: PlayFlags, rules: Rules, seed: int) -> Table:
    if flags.seats > 1 and rules.dealer_takes_turns:
        raise InputError(
            f"{'--with' if flags.with_ else '--players'} needs a dealer who plays last, as with "
            f"--rules vegas. In {rules} one player takes turns with him."
        )
    dealer_decides = flags.dealing or flags.dealer is not None
    return Table(rules, flags.seats, seed, dealer_decides=dealer_decides, ends_at_deal=True)


def _people(flags: PlayFlags, rules: Rules, scores: ScoreFile) -> list[Person]:
    dealer = _recorded_name(flags.dealer, "dealer") if flags.dealer else ""
    if flags.players == 1:
        return [Person(YOU, ScoreRecord(scores, rules, dealer, 0))]
    return [
        Person(f"Player {number}", ScoreRecord(scores, rules, dealer, number))
        for number in range(1, flags.players + 1)
    ]


def _recorded_name(policy: str, seat: Seat) -> str:
    run = _run(policy, seat)
    return run.folder.resolve().as_uri() if run else policy.strip().lower()
