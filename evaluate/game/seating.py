"""From the flags to a table with everybody in their place."""

import secrets

import numpy as np

from agents.loading import find_run, load_policy
from blackjack_env import InputError, Rules
from blackjack_env.envs.table import Table
from blackjack_env.rules.layout import Seat
from evaluate.game.bankroll import Bankroll
from evaluate.game.coach import Coach
from evaluate.game.database import scores_path
from evaluate.game.flags import PlayFlags
from evaluate.game.players import YOU, Agent, Person, Player
from evaluate.game.scores import Record, ScoreFile
from evaluate.game.screen import Screen
from evaluate.game.session import Session

_SEEDS = 10**6  # few enough digits to type again


def open_session(flags: PlayFlags) -> Session:
    """Everything that can be refused is refused here, before the banner."""
    flags.check()
    rules = _rules(flags)
    seed = secrets.randbelow(_SEEDS) if flags.seed is None else flags.seed
    bankroll = Bankroll.of(flags.bankroll, rules, flags.players)
    table = _table(flags, rules, seed)
    cast = _Cast(rules, seed, flags.run_code_from_zip)
    watched = [] if flags.watch is None else [cast.agent(flags.watch)]
    rival = None if flags.against is None else cast.agent(flags.against)
    dealer = None if flags.dealer is None else cast.agent(flags.dealer, "dealer")
    companions = [cast.agent(name) for name in flags.with_ or ()]
    screen = Screen(flags.pause)
    scores = ScoreFile(scores_path(flags.scores), screen.warn)
    seated: list[Player] = [*(watched or _people(flags, rules, scores)), *companions]
    coach = Coach(rules, dealer, rival)
    if flags.judged:
        _ = coach.advice  # now, and not as a stall in the first round
    return Session(flags, seed, screen, scores, bankroll, coach, table, seated, rival, dealer)


class _Cast:
    """Loads agents, and gives each a name and a random stream of its own."""

    def __init__(self, rules: Rules, seed: int, allow_code: bool) -> None:
        self._rules, self._seed, self._allow_code = rules, seed, allow_code
        self._names: list[str] = []

    def agent(self, policy: str, seat: Seat = "player") -> Agent:
        loaded = load_policy(policy, self._rules, seat=seat, allow_code=self._allow_code)
        run = find_run(policy, seat)
        name = run.folder.resolve().name if run else policy.strip()
        self._names.append(name)
        if (namesakes := self._names.count(name)) > 1 and seat == "player":
            name = f"{name} {namesakes}"
        return Agent(name, loaded, np.random.default_rng([self._seed, len(self._names)]))


def _rules(flags: PlayFlags) -> Rules:
    """Unless the flags say otherwise, those of the first run that is named."""
    players = [flags.watch, flags.against, *(flags.with_ or ())]
    named: list[tuple[str | None, Seat]] = [(name, "player") for name in players]
    runs = []
    for name, seat in [*named, (flags.dealer, "dealer")]:
        if name is not None and not name.strip():
            raise InputError("The name of a policy is empty. Try optimal, or a run folder.")
        if name and (run := find_run(name, seat)):
            runs.append(run)
    return flags.rules.resolve(runs[0].config.rules if runs else None)


def _table(flags: PlayFlags, rules: Rules, seed: int) -> Table:
    if flags.seats > 1 and rules.dealer_takes_turns:
        raise InputError(
            f"{'--with' if flags.with_ else '--players'} needs a dealer who plays last, as with "
            f"--rules vegas. In {rules} one player takes turns with him."
        )
    table = Table(
        rules, flags.seats, seed, dealer_decides=flags.dealer is not None, ends_at_deal=True
    )
    # A first run compiles the engine. Let that come before the banner, not in the first round.
    trial = table.copy()
    trial.open_round()
    trial.observe()
    return table


def _people(flags: PlayFlags, rules: Rules, scores: ScoreFile) -> list[Person]:
    dealer = flags.dealer or ""
    run = find_run(dealer, "dealer") if dealer else None
    dealer = run.folder.resolve().as_uri() if run else dealer.strip().lower()
    if flags.players == 1:
        return [Person(YOU, Record(scores, rules, dealer, 0))]
    numbers = range(1, flags.players + 1)
    return [Person(f"Player {number}", Record(scores, rules, dealer, number)) for number in numbers]
