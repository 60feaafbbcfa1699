"""`simulate`: deals the rounds out among tables, and plays until each has had its share."""

from collections.abc import Callable
from math import ceil
from typing import Any

import numpy as np

from blackjack_env.compiled.hashing import MISSING
from blackjack_env.compiled.records import Records
from blackjack_env.compiled.threads import MAX_THREADS
from blackjack_env.engine.records import table_seeds
from blackjack_env.engine.setup import CompiledMatchup
from blackjack_env.errors import whole_number
from blackjack_env.layout import Seat
from blackjack_env.matchup import MatchupLike, as_matchup
from blackjack_env.policies import Policy
from blackjack_env.policies.answers import warn_of_replaced_moves
from blackjack_env.rules import Rules
from blackjack_env.simulation.asking import Simulator
from blackjack_env.simulation.result import Simulation
from blackjack_env.simulation.tallying import TALLY, play_and_tally

MAX_ROUNDS = 10**13
TABLES = 1024
_FEWEST_ROUNDS_AT_A_TABLE = 40  # where an episode has many; about as many as a shoe has


def simulate(
    rules: MatchupLike,
    policy: Any,
    rounds: int = 1_000_000,
    seed: int | None = None,
    *,
    threads: int = 1,
    seat: Seat = "player",
    opponent: Policy | None = None,
    dealer: Policy | None = None,
    stochastic: bool = False,
    progress: Callable[[int], Any] | None = None,
    part: tuple[int, int] = (0, 1),
) -> Simulation:
    """Play `rounds` rounds; with a lasting shoe a few more, as every shoe is played to its end.

    `rules` may be an env or its id, and the policy may sample or have memory. One seed gives every
    policy the same deals, on any number of threads. `progress` is told the rounds played so far.
    `part=(k, n)` plays only the k-th of n parts, which add up to the whole.
    """
    matchup = as_matchup(rules, seat, opponent, dealer)
    threads = whole_number("threads", threads, 1, MAX_THREADS)
    rounds = whole_number("rounds", rounds, 1, MAX_ROUNDS)
    policy = matchup.adapt(policy, stochastic)
    game = matchup.shown_to(policy).compiled()
    whole_episodes = _table_count(game.rules, rounds) * game.rules.rounds_in_an_episode
    kernel = play_and_tally.for_steps(max(rounds, whole_episodes), game.compiled_rules)

    def new_simulator() -> Simulator:
        return Simulator(game, *_open_tables(game, rounds, seed, part), kernel, threads, progress)

    simulator = new_simulator()
    varies = policy.plays_in_order and simulator.play_in_order(policy)
    if policy.has_memory or not game.layout.tabulable:
        varies = simulator.play_every_decision(policy)
    elif not varies and (varies := simulator.play_from_kept_answers(policy)):
        simulator = new_simulator()
        if policy.plays_in_order:
            simulator.play_in_order(policy, to_the_end=True)
        else:
            simulator.play_every_decision(policy)
    played = Simulation(simulator.tallies, game.rules, varies, matchup.time_limit, policy.read_as)
    warn_of_replaced_moves(played.illegal_share, played.missing_share)
    return played


def _table_count(rules: Rules, rounds: int) -> int:
    return min(
        TABLES, ceil(rounds / _FEWEST_ROUNDS_AT_A_TABLE) if rules.has_many_rounds else rounds
    )


def _open_tables(
    game: CompiledMatchup, rounds: int, seed: int | None, part: tuple[int, int]
) -> tuple[Records, Records]:
    count = _table_count(game.rules, rounds)
    if seed is not None:
        seed = whole_number("seed", seed, 0, 2**128)
    parts = whole_number("The number of parts", part[1], 1, TABLES)
    mine = np.array_split(np.arange(count), parts)[whole_number("part", part[0], 0, parts - 1)]
    tallies = np.zeros(len(mine), TALLY)
    tallies["quota"] = rounds // count + (mine < rounds % count)
    tallies["answer"] = MISSING
    return game.tables(table_seeds(np.random.default_rng(seed), count)[mine]), tallies
