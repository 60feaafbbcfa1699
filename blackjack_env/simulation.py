"""`simulate`: plays millions of rounds in compiled code, and reports what a policy won.

The rounds are shared out among many tables, each with its own random stream. The kernel that plays
them is in `engine/tallying.py`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil, hypot, inf, nan, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Masks, Observations
from blackjack_env.compiled.hashing import MISSING, ObservationIndex
from blackjack_env.compiled.jit import Records
from blackjack_env.compiled.threads import MAX_THREADS
from blackjack_env.engine.compiled_rules import CompiledMatchup
from blackjack_env.engine.queues import play_in_shares
from blackjack_env.engine.records import table_seeds
from blackjack_env.engine.tallying import NO_ACTION, TALLY, AnswerArrays, play_and_tally
from blackjack_env.errors import InputError, whole_number
from blackjack_env.game_graph.observations import MAX_OBSERVATIONS, GoalObservations
from blackjack_env.layout import Seat
from blackjack_env.matchup import MatchupLike, as_matchup, time_limit_note
from blackjack_env.policies import AdaptedPolicy, Answers, Player, Policy
from blackjack_env.policies.answers import warn_of_replaced_moves
from blackjack_env.policies.playing import KeptAnswers, repeats_needed
from blackjack_env.policies.protocols import NOISE
from blackjack_env.rules import Rules

MAX_ROUNDS = 10**13
TABLES = 1024
_FEWEST_ROUNDS_AT_A_TABLE = 40  # where an episode has many; about as many as a shoe has
# Whole episodes may take this many times the rounds asked for, or more to keep `_FEWEST_TABLES`.
_MOST_OVERRUN = 4
_FEWEST_TABLES = 64  # enough to estimate a standard error
# With a goal, a policy is asked about every observation at once after it has met this many of them,
# and this share of them.
_MET_BEFORE_ASKING_ALL, _SHARE_BEFORE_ASKING_ALL = 10_000, 0.02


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
) -> "Simulation":
    """Play many rounds with a policy, and return what it won.

    It works in every game and for every policy, including one that samples or has memory. An
    episode of many rounds, a shoe or a game to a goal, is always played to its end, so there may be
    more rounds than were asked for. An env's time limit is ignored.

    Args:
        rules: A preset's name, a TOML file, a `Rules`, an env or an env's id.
        policy: A policy in any form, or a built-in name such as `"basic"`.
        rounds: How many rounds to play.
        seed: Fixes the cards. One seed gives every policy the same deals.
        threads: How many threads play. The result does not depend on it.
        seat: `"player"`, or `"dealer"` in a game where the dealer takes turns.
        opponent: The player's policy, when the seat is the dealer's.
        dealer: A policy that replaces the scripted dealer, in a game where the dealer takes turns.
        stochastic: Sample from the softmax of the policy's logits, and do not play greedily.
        progress: A function that is called now and then with the number of rounds played so far.
        part: `(k, n)` plays only part `k` of `n`, counting from 0. Adding up the parts with `+`
            gives the whole simulation.

    Returns:
        A `Simulation`.

    Example:
        >>> played = bj.simulate("twist", "stick-on-17", rounds=10_000, seed=0)
        >>> round(played.mean, 3), round(played.standard_error, 3)
        (-0.008, 0.01)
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
    if not rules.has_many_rounds:
        return min(TABLES, rounds)
    # Every table plays a whole episode, so very long episodes get fewer tables.
    affordable = max(_MOST_OVERRUN * rounds / rules.rounds_in_an_episode, _FEWEST_TABLES)
    return ceil(min(TABLES, rounds / _FEWEST_ROUNDS_AT_A_TABLE, affordable))


def _open_tables(
    game: CompiledMatchup, rounds: int, seed: int | None, part: tuple[int, int]
) -> tuple[Records, Records]:
    """Create the card tables for one part of a simulation, and a record of results for each.

    Each record starts at zero, except for its `quota`: the number of rounds that its table must
    play.
    """
    count = _table_count(game.rules, rounds)
    if seed is not None:
        seed = whole_number("seed", seed, 0, 2**128)
    parts = whole_number("The number of parts", part[1], 1, TABLES)
    mine = np.array_split(np.arange(count), parts)[whole_number("part", part[0], 0, parts - 1)]
    tallies = np.zeros(len(mine), TALLY)
    tallies["quota"] = rounds // count + (mine < rounds % count)
    tallies["answer"] = MISSING
    return game.tables(table_seeds(np.random.default_rng(seed), count)[mine]), tallies


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """What a policy won over many rounds. `simulate` returns it.

    Figures are for one round, in the units of the bets. In a game with a goal, `mean`, `deviation`
    and `standard_error` are instead those of an episode's return, which is 1 at the goal and 0 at
    ruin.

    Attributes:
        sampled: True if a policy without memory was seen to give different answers to one
            observation.
        time_limit: The env's `max_episode_steps`, if the game has a goal, or None. A simulation
            ignores that limit and plays every episode to its end, and says so when printed.
        read_as: Whether a network's or a Q-table's outputs were played greedily or as
            probabilities, in words. It is None if the policy chose its own actions.
    """

    _tallies: Records
    _rules: Rules
    sampled: bool = False
    time_limit: int | None = None
    read_as: str | None = None

    @property
    def rounds(self) -> int:
        """The number of rounds played."""
        return int(self._tallies["rounds"].sum())

    @property
    def rounds_asked_for(self) -> int:
        """The `rounds` given to `simulate`. More are played to finish a shoe or an episode."""
        return int(self._tallies["quota"].sum())

    @property
    def episodes(self) -> int | None:
        """The number of episodes played to the goal or to ruin, or None if there is no goal."""
        return int(self._tallies["episodes"].sum()) if self._rules.goal else None

    @property
    def decisions(self) -> int:
        """The number of steps taken, over all rounds."""
        return int(self._tallies["decisions"].sum())

    @property
    def mean(self) -> float:
        """A round's mean winnings, or with a goal the share of episodes that reached it."""
        returns, samples = self._returns_and_samples()
        return float(returns.sum() / samples.sum())

    @property
    def deviation(self) -> float:
        """The standard deviation of a round's winnings, or with a goal of an episode's return."""
        mean_square = self.mean if self._rules.goal else self._per_round("won_squared")
        return sqrt(max(mean_square - self.mean**2, 0))

    @property
    def standard_error(self) -> float:
        """The standard error of `mean`. It allows for the rounds of one shoe being related."""
        if self._rules.penetration:
            return _error_of_sum(self._luck())
        samples = self.episodes or self.rounds
        if samples == 1:
            return nan
        if self._episodes_all_ended_alike:
            return 1.5 / samples  # not 0: by the rule of three, the 95% interval reaches 3 / n
        return self.deviation / sqrt(samples - 1)

    @property
    def mean_bet(self) -> float:
        """The mean opening bet."""
        return self._per_round("staked")

    @property
    def win_rate(self) -> float:
        """The share of rounds that ended with a net gain."""
        return self._per_round("wins")

    @property
    def draw_rate(self) -> float:
        """The share of rounds that neither gained nor lost, including those sat out."""
        return self._per_round("draws")

    @property
    def loss_rate(self) -> float:
        """The share of rounds that ended with a net loss."""
        return 1 - self.win_rate - self.draw_rate

    @property
    def bust_rate(self) -> float:
        """The share of rounds in which one of the policy's hands went over 21."""
        return self._per_round("busts")

    @property
    def score(self) -> float:
        """SCORE, a round's winnings weighed against risk: 1e6 * mean * abs(mean) / variance."""
        mean, variance = self._moments_of_a_round()
        return 1e6 * mean * abs(mean) / (variance or inf)

    @property
    def n0(self) -> float:
        """How many rounds it takes to expect a win of one standard deviation; inf for a loser."""
        mean, variance = self._moments_of_a_round()
        return variance / mean**2 if mean > 0 else inf

    @property
    def illegal_share(self) -> float:
        """The share of the policy's decisions that were illegal, and so were played as action 0."""
        return float(self._tallies["illegal"].sum() / self._tallies["decisions"].sum())

    @property
    def missing_share(self) -> float:
        """The share of the policy's decisions for which its dict or Q-table had no entry."""
        return float(self._tallies["missing"].sum() / self._tallies["decisions"].sum())

    def difference(self, other: "Simulation") -> tuple[float, float]:
        """Compare two policies on the same deals, which cancels much of the luck.

        Args:
            other: A simulation with the same rules, rounds and seed.

        Returns:
            This `mean` minus the other's, and the standard error of that difference.

        Example:
            >>> a, b = (bj.simulate("twist", f"stick-on-{n}", 5000, seed=0) for n in (16, 18))
            >>> [round(number, 3) for number in a.difference(b)]
            [0.039, 0.009]
        """
        if not np.array_equal(self._tallies["quota"], other._tallies["quota"]):
            raise InputError(
                f"Simulations of {self.rounds:,} and {other.rounds:,} rounds cannot be paired deal "
                "by deal. Run both with the same rules, rounds and seed."
            )
        error = _error_of_sum(self._luck() - other._luck())
        if self._episodes_all_ended_alike and other._episodes_all_ended_alike:
            # Neither result varies, but the error is 0 only if both played in the same way.
            is_same_play = np.array_equal(self._tallies["decisions"], other._tallies["decisions"])
            error = 0.0 if is_same_play else hypot(self.standard_error, other.standard_error)
        return self.mean - other.mean, error

    def __add__(self, other: "Simulation") -> "Simulation":
        """Join two parts of one simulation."""
        tallies = np.concatenate([self._tallies, other._tallies])
        return replace(self, _tallies=tallies, sampled=self.sampled or other.sampled)

    def __repr__(self) -> str:
        episodes = f", episodes={self.episodes}" if self.episodes else ""
        read_as = f", read_as={self.read_as!r}" if self.read_as else ""
        return (
            f"Simulation(mean={self.mean:+.6f}, standard_error={self.standard_error:.6f}, "
            f"rounds={self.rounds}{episodes}{read_as}){time_limit_note(self.time_limit)}"
        )

    @property
    def _episodes_all_ended_alike(self) -> bool:
        """True if every episode reached the goal, or none did."""
        return bool(self._rules.goal) and self.mean in (0, 1)

    def _moments_of_a_round(self) -> tuple[float, float]:
        """Return the mean and the variance of a round's winnings."""
        mean = self._per_round("won")
        return mean, max(self._per_round("won_squared") - mean**2, 0)

    def _returns_and_samples(self) -> tuple[NDArray[Any], NDArray[np.int64]]:
        """Return each card table's total return, and its count of rounds or goal episodes."""
        returns, samples = ("goals_reached", "episodes") if self._rules.goal else ("won", "rounds")
        return self._tallies[returns], self._tallies[samples]

    def _per_round(self, tally: str) -> float:
        return float(self._tallies[tally].sum()) / self.rounds

    def _luck(self) -> NDArray[np.float64]:
        """Return each card table's contribution to the sampling error of the mean.

        That is the table's total return, minus what the overall mean predicts for it, divided by
        the number of samples at all tables. The tables are independent, so the spread of these
        numbers gives the standard error.
        """
        returns, samples = self._returns_and_samples()
        return (returns - self.mean * samples) / samples.sum()


def _error_of_sum(terms: NDArray[np.float64]) -> float:
    return sqrt(len(terms) * terms.var(ddof=1)) if len(terms) > 1 else nan


_DECISIONS_A_CALL = 4096  # at each card table; few enough that Ctrl+C is noticed soon
_MOST_ANSWERS_READ = 4096  # distinct answers are kept, so that a repeated one is read only once


@dataclass
class Simulator:
    """Runs the compiled engine at many card tables, and calls the policy when one needs an action.

    The three public methods are three ways to call the policy. Each returns True if the policy gave
    different answers to the same observation.
    """

    game: CompiledMatchup
    tables: Records
    tallies: Records
    kernel: Callable[..., None]
    threads: int
    progress: Callable[[int], Any] | None

    def play_from_kept_answers(self, policy: AdaptedPolicy) -> bool:
        """Play all the rounds, caching the policy's answer to each observation.

        This is the quickest way, but it is correct only if the policy's answers never vary.
        """
        player = Player(policy)
        kept, rules = KeptAnswers(player, self.game.layout), self.game.rules
        while len(waiting := self._play_on(_for_the_kernel(kept.index, kept.answers))):
            kept.rows(*self._seen(waiting))
            # With a goal, the chips keep bringing new observations, and each would stop its table.
            if rules.goal and len(kept.index) > _MET_BEFORE_ASKING_ALL:
                listed = GoalObservations.of(rules.replace(decks=None))
                if len(listed) < min(len(kept.index) / _SHARE_BEFORE_ASKING_ALL, MAX_OBSERVATIONS):
                    kept.rows(listed.observations, listed.masks)
        return player.varies()

    def play_every_decision(self, policy: AdaptedPolicy) -> bool:
        """Play all the rounds, calling the policy for every decision, a batch at a time.

        A policy with memory is asked about all the tables at once, so that each table keeps its
        row. A table that has finished then repeats its last observation, marked as the start of an
        episode.
        """
        player, tallies = Player(policy), self.tallies
        nothing = KeptAnswers(player, self.game.layout)
        answers = nothing.answers
        while len(waiting := self._play_on(_for_the_kernel(nothing.index, answers))):
            asked = np.arange(len(tallies)) if policy.has_memory else waiting
            starts = np.ones(len(tallies), bool)
            starts[waiting] = tallies["starts"][waiting]
            answers = player.ask(*self._seen(asked), starts[asked])
            tallies["answer"][waiting] = np.searchsorted(asked, waiting)
            tallies["starts"] = False
        return player.varies()

    def play_in_order(self, policy: AdaptedPolicy, to_the_end: bool = False) -> bool:
        """Play one card table after another, calling the policy for one decision at a time.

        The policy is thus called as a loop over a single env would call it.

        Unless `to_the_end` is set, stop once the policy has proved to be deterministic, so that a
        quicker way can finish the job.
        """
        game, layout = self.game, self.game.layout
        nothing = KeptAnswers(Player(policy), layout)
        said: dict[bytes, Any] = {}
        read: dict[tuple[Any, ...], AnswerArrays] = {}
        answers, varies, agreed = _for_the_kernel(nothing.index, nothing.answers), to_the_end, 0
        for at in range(len(self.tables)):
            table, tally = self.tables[at : at + 1], self.tallies[at : at + 1]
            sees, may = tally["sees"][:, : len(layout.fields)], tally["may"][:, : layout.actions]
            waiting, row = tally["waiting"], tally["answer"]
            setting = (self.kernel, 1, table, game.compiled_rules, game.rival, tally)
            while varies or agreed < repeats_needed(policy):
                play_in_shares(*setting, answers, _DECISIONS_A_CALL)
                if not waiting[0]:
                    break
                seen, masks = sees.astype(np.int64), may.astype(bool)
                answer, _ = policy.answer(seen, masks)
                key = (may.tobytes(), layout.column(seen, "question").item(), repr(answer.tolist()))
                if key not in read:
                    if len(read) == _MOST_ANSWERS_READ:
                        read.clear()
                    read[key] = _for_the_kernel(nothing.index, policy.read(answer, seen, masks))
                answers, waiting[0], row[0] = read[key], False, 0
                if layout.tabulable and not varies:
                    agreed += sees.tobytes() in said
                    first = said.setdefault(sees.tobytes(), answers)
                    varies = first is not answers and _differ(first, answers)
            row[0] = MISSING
            self._report()
        return varies

    def _play_on(self, answers: AnswerArrays) -> Any:
        """Play until some card tables need an action from the policy, and return their indices.

        The result is empty once all the rounds have been played.
        """
        game, tables, tallies = self.game, self.tables, self.tallies
        while ((tallies["rounds"] < tallies["quota"]) | ~tables["needs_reset"]).any():
            setting = (tables, game.compiled_rules, game.rival, tallies, answers)
            play_in_shares(self.kernel, self.threads, *setting, _DECISIONS_A_CALL)
            self._report()
            if len(waiting := np.flatnonzero(tallies["waiting"])):
                tallies["waiting"] = False
                return waiting
        return []

    def _seen(self, chosen: Any) -> tuple[Observations, Masks]:
        """Return the observations and masks at these tables."""
        layout, tallies = self.game.layout, self.tallies
        observations = tallies["sees"][chosen, : len(layout.fields)].astype(np.int64)
        return observations, tallies["may"][chosen, : layout.actions].astype(bool)

    def _report(self) -> None:
        if self.progress:
            self.progress(int(self.tallies["rounds"].sum()))


def _for_the_kernel(index: ObservationIndex, answers: Answers) -> AnswerArrays:
    """Convert a policy's action probabilities to the arrays that the compiled engine reads."""
    sums = answers.probabilities.cumsum(axis=1)
    likeliest = answers.probabilities.argmax(axis=1)
    sure = answers.probabilities[np.arange(len(sums)), likeliest] == sums[:, -1]
    certain = np.where(sure, likeliest, NO_ACTION).astype(np.int8)
    replaced = np.column_stack([answers.illegal, answers.missing])
    return AnswerArrays(
        index.slots, certain, sums / sums[:, -1:], replaced[: None if replaced.any() else 0]
    )


def _differ(one: AnswerArrays, other: AnswerArrays) -> bool:
    return bool(abs(one.thresholds - other.thresholds).max() > NOISE)
