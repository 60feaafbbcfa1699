"""Makes a game from the flags, and gives each person and agent a seat."""

import secrets
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from blackjack_env import InputError
from blackjack_env.layout import DEALER, Seat
from blackjack_env.matchup import Matchup, as_matchup
from evaluate.game.coach import solvable_version
from evaluate.game.flags import PlayFlags
from evaluate.game.game import Game
from evaluate.game.goal import GoalGame
from evaluate.game.money import Bankroll
from evaluate.game.scores import DRILLED_HANDS, ScoreFile, ScoreRecord, scores_path
from evaluate.game.seats import YOU, Agent, Participant, Person

if TYPE_CHECKING:
    from blackjack_env.runs.run import Run

_SEEDS = 10**6  # few enough digits to type again
_USUAL_OPPONENT = "optimal"


def open_game(flags: PlayFlags) -> Game:
    """Return a game that is ready to start. Every bad choice is refused here, before any play."""
    flags.check()
    env = env_of(flags)
    rules, scores = env.rules, ScoreFile(scores_path(flags.scores))
    if rules.goal:
        flags.check_for_a_goal(rules)
    if flags.seats > 1 and rules.dealer_takes_turns:
        raise InputError(
            f"{'--with' if flags.with_ else '--players'} needs a dealer who plays last, as with "
            f"--rules vegas. In {rules} the dealer takes turns with one player."
        )
    seed = secrets.randbelow(_SEEDS) if flags.seed is None else flags.seed
    if flags.drill:
        return _open_drill(flags, env, scores, seed)
    bankroll = Bankroll()
    if not (flags.dealing or rules.goal):
        bankroll = Bankroll.of(flags.bankroll, rules, flags.players)
    names: list[str] = []

    def agent(policy: str, seat: Seat = "player") -> Agent:
        """Load a policy, and give it a name and a random stream of its own."""
        from agents.loading import load_policy  # late: a game without agents starts without it

        run = _run(policy, seat)
        loaded = load_policy(policy, env, seat=seat, allow_code=flags.run_code_from_zip)
        names.append(name := run.folder.resolve().name if run else _short_name(policy))
        if (namesakes := names.count(name)) > 1 and seat == "player":
            name = f"{name} {namesakes}"
        return Agent(name, loaded, np.random.default_rng([seed, len(names)]))

    seated: list[Participant] = [] if flags.watch is None else [agent(flags.watch)]
    rival = None if flags.against is None else agent(flags.against)
    dealer: Participant | None = None
    if flags.dealing:
        opponent = agent(name := flags.opponent or _USUAL_OPPONENT)
        dealer = Person(YOU, ScoreRecord(scores, rules, _recorded_name(name, "player"), DEALER))
        seated, env = [opponent], as_matchup(env, "dealer", opponent=opponent.policy)
    else:
        if flags.dealer is not None:
            dealer = agent(flags.dealer, "dealer")
        seated = [*(seated or _people(flags, env, scores)), *map(agent, flags.with_ or ())]
        env = as_matchup(env, dealer=dealer.policy) if isinstance(dealer, Agent) else env
    kind = GoalGame if rules.goal else Game
    return kind(env, seated, seed, dealer, rival, bankroll, flags.rounds, flags.coach, flags.judged)


def env_of(flags: PlayFlags) -> Matchup:
    """Return the game to play: the one that the flags name, or else that of the first run named."""
    players = [flags.watch, flags.against, flags.opponent, *(flags.with_ or ())]
    named: list[tuple[str | None, Seat]] = [(name, "player") for name in players]
    named.append((flags.dealer, "dealer"))
    runs = [run for name, seat in named if name is not None and (run := _run(name, seat))]
    if not runs:
        return flags.rules.env("vegas-shoe" if flags.drill == "count" else "twist")
    return flags.rules.env(Matchup(replace(runs[0].interface, seat="player")))


def _open_drill(flags: PlayFlags, env: Matchup, scores: ScoreFile, seed: int) -> Game:
    from agents.loading import load_policy
    from evaluate.game.drills import CountDrill, HandDrill  # late, as they bring the solver

    if flags.drill == "hands":
        fresh = env.with_rules(solvable_version(env.rules))
        you = Person(YOU, ScoreRecord(scores, fresh.rules, "", DRILLED_HANDS))
        return HandDrill(
            fresh, [you], seed, rounds=flags.rounds, coached=True, judged=True, played=env.rules
        )
    if not env.rules.penetration:
        raise InputError(f"{env.rules} has no lasting shoe to count. Try --rules vegas-shoe.")
    player = Agent("The player", load_policy("mimic-dealer", env), np.random.default_rng(seed))
    return CountDrill(env, [player], seed, rounds=flags.rounds, file=scores)


def _run(policy: str, seat: Seat) -> "Run | None":
    from blackjack_env.runs.run import find_run

    if not policy.strip():
        raise InputError("The name of a policy is empty. Try optimal, or a run folder.")
    return find_run(policy, seat)


def _people(flags: PlayFlags, env: Matchup, scores: ScoreFile) -> list[Person]:
    dealer = _recorded_name(flags.dealer, "dealer") if flags.dealer else ""
    if flags.players == 1:
        return [Person(YOU, ScoreRecord(scores, env.rules, dealer, 0))]
    return [
        Person(f"Player {number}", ScoreRecord(scores, env.rules, dealer, number))
        for number in range(1, flags.players + 1)
    ]


def _short_name(policy: str) -> str:
    """Return a policy's name for display, without a language model's publisher and settings."""
    from agents.llm.policy import names_model

    return (Path(policy.partition(",")[0]).name if names_model(policy) else policy).strip()


def _recorded_name(policy: str, seat: Seat) -> str:
    run = _run(policy, seat)
    return run.folder.resolve().as_uri() if run else policy.strip().lower()
