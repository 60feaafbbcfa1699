"""`shoe_regret`: how much a policy's bets and moves lose to perfect play, on a lasting shoe.

The engine deals, and the solver values each choice as it is made. So the luck of the cards that
follow a choice does not enter the estimate.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from math import ceil, sqrt
from typing import Any, NamedTuple

import numpy as np

from blackjack_env.arrays import Floats, Integers
from blackjack_env.errors import InputError, whole_number
from blackjack_env.layout import BET, layout_of
from blackjack_env.matchup import MatchupLike, as_matchup
from blackjack_env.policies import AdaptedPolicy, Player
from blackjack_env.rules import Rules
from blackjack_env.solver.counting import EdgeEstimate, edge_estimate
from blackjack_env.solver.shoe_values import (
    Decisions,
    exact_edges,
    full_shoe,
    nearly_lasts,
    ranks_in,
)
from blackjack_env.vector import BlackjackVectorEnv

MAX_ROUNDS = 10**9
_ONE_ROUND_IN = 4  # moves are scored in one round in this many, as a shoe's rounds are alike
_CARDS_IN_A_ROUND = 5.4  # roughly
_FEWEST_SHOES, _SHOES_AT_ONCE = 128, 512
_ROUNDS_FOR_AN_EXACT_EDGE, _FEWEST_EXACT_EDGES = 200, 24
_ROUNDS_WORTH_A_QUADRATIC = 20_000


@dataclass(frozen=True)
class ShoeRegret:
    """A policy's regret on a lasting shoe. `shoe_regret` returns it.

    Figures are for one round, in the units of the bets.

    Attributes:
        regret: `bet_regret` plus `play_regret`.
        standard_error: The standard error of `regret`.
        bet_regret: What its bets lose to the bet with the highest expected return. A bet that is
            kept low for safety counts as a loss.
        bet_standard_error: The standard error of `bet_regret`.
        play_regret: What its moves lose to best play for the unseen cards.
        play_standard_error: The standard error of `play_regret`.
        expected_return: Its mean winnings. Where there are bets, this is worked out from exact
            values and not from the cards that fell.
        return_standard_error: The standard error of `expected_return`.
        deviation: The standard deviation of a round's winnings.
        rounds: How many rounds had their moves valued.
        by_shoe: Three rows, with each shoe's rounds, expected winnings and squared winnings. They
            let two policies be compared shoe by shoe.
        left_out_share: The share of rounds that began with too few cards to be valued. No figure
            includes them.
        read_as: How the outputs of a network or Q-table were read, or None if the policy chose its
            own actions.
    """

    regret: float
    standard_error: float
    bet_regret: float
    bet_standard_error: float
    play_regret: float
    play_standard_error: float
    expected_return: float
    return_standard_error: float
    deviation: float
    rounds: int
    by_shoe: Floats = field(repr=False, compare=False)
    left_out_share: float
    read_as: str | None = None


class _Steps(NamedTuple):
    """The decisions made while playing a batch of shoes. Each array has a row per decision."""

    shoe: Integers
    round: Integers  # within its shoe
    observation: Integers  # with the unseen cards
    hands: Integers
    waiting: Integers
    action: Integers
    reward: Floats


def shoe_regret(
    rules: MatchupLike,
    policy: Any,
    rounds: int = 100_000,
    seed: int | None = None,
    *,
    progress: Callable[[int], Any] | None = None,
    stochastic: bool = False,
) -> ShoeRegret:
    """Estimate, without bias, how much a policy loses to perfect bets and play on a lasting shoe.

    Args:
        rules: A preset's name, a TOML file, a `Rules`, an env or an env's id. The rules must have a
            `penetration`.
        policy: A policy in any form, or a built-in name such as `"hi-lo"`. It may sample or have
            memory.
        rounds: About how many rounds have their moves valued. Four times as many have their bets
            valued, and at least 128 shoes are played.
        seed: Fixes the cards. One seed gives every policy the same shoes.
        progress: A function that is called now and then with the number of rounds valued so far.
        stochastic: Sample from the softmax of the policy's logits, and do not play greedily.

    Returns:
        A `ShoeRegret`.

    Example:
        >>> rules = bj.Rules.preset("sutton-barto", decks=1, penetration=0.3)
        >>> round(bj.shoe_regret(rules, "stick-on-17", rounds=100, seed=0).regret, 2)
        0.04
    """
    matchup = as_matchup(rules)
    if not matchup.rules.penetration:
        raise InputError(f"{matchup} has no lasting shoe. Set a penetration, or use solve.")
    rounds = whole_number("rounds", rounds, 1, MAX_ROUNDS)
    deals, luck, draws = np.random.default_rng(
        None if seed is None else whole_number("seed", seed, 0, 2**128)
    ).spawn(3)
    policy, counted = matchup.adapt(policy, stochastic), matchup.rules.replace(counting="unseen")
    shown = matchup.shown_to(policy).rules
    tally = _Tally(counted, 1 + (rounds >= _ROUNDS_WORTH_A_QUADRATIC), luck)
    for shoes in _batches(counted, rounds):
        tally.add(_play(shown, policy, shoes, int(deals.integers(2**63)), draws))
        if progress:
            progress(min(tally.valued, rounds))
    return replace(tally.result(), read_as=policy.read_as)


def _batches(rules: Rules, rounds: int) -> list[int]:
    """Split a job of `rounds` rounds into batches, and return the number of shoes in each.

    Scoring moves is slow, so only every k-th round of a shoe is scored, with k = `_ONE_ROUND_IN`.
    Shoes take turns over which rounds those are. The number of shoes in a batch is a multiple of
    k, so each turn comes up equally often.
    """
    in_a_shoe = ceil(full_shoe(rules).sum() * (rules.penetration or 0) / _CARDS_IN_A_ROUND)
    shoes = max(rounds * _ONE_ROUND_IN / in_a_shoe, _FEWEST_SHOES)
    batches = ceil(shoes / _SHOES_AT_ONCE)
    return [ceil(shoes / batches / _ONE_ROUND_IN) * _ONE_ROUND_IN] * batches


def _play(
    rules: Rules, policy: AdaptedPolicy, shoes: int, seed: int, rng: np.random.Generator
) -> _Steps:
    """Play a batch of shoes, and return their decisions."""
    player, at_once = Player(policy, rng), 1 if policy.plays_in_order else shoes
    env = BlackjackVectorEnv(at_once, rules, autoreset_mode="SameStep")
    steps = [it for first in range(0, shoes, at_once) for it in _steps(env, player, seed, first)]
    if not policy.plays_in_order:
        player.varies()  # raises if the policy's own state has mixed up the sub-envs
    return _Steps(*map(np.concatenate, zip(*steps, strict=True)))


def _steps(env: BlackjackVectorEnv, player: Player, seed: int, first: int) -> Iterator[_Steps]:
    """Play one whole shoe in each sub-env, and yield the decisions made at each step.

    The seed fixes a sequence of shoes, and the sub-envs take them in order from number `first`.
    """
    layout, fields = layout_of(env.rules), layout_of(env.rules.replace(counting="unseen")).fields
    env.np_random = np.random.Generator(np.random.PCG64(seed).advance(first))  # one draw each
    observations, _ = env.reset()
    shoe, number = first + np.arange(env.num_envs), np.zeros(env.num_envs, int)
    starts = live = np.ones(env.num_envs, bool)
    while live.any():
        known = dict(zip(layout.fields, observations.T, strict=True))
        known |= {f"unseen_{value}": left for value, left in enumerate(env.unseen_cards().T, 1)}
        seen, hands = np.column_stack([known[field] for field in fields]), env.split_hands()
        actions = player.act(observations, env.action_masks(), starts)
        observations, rewards, starts, _, info = env.step(actions)
        yield _Steps._make(it[live] for it in (shoe, number, seen, *hands, actions, rewards))
        settled = (info["dealer_total"] > 0) | (layout.column(observations, "question") == BET)
        number, live = number + settled, live & ~starts


class _Tally:
    """Adds up the regret of each shoe.

    Bets are valued by a quick estimate of the *edge*, the expected winnings of a bet of 1. A sample
    of exact edges then removes that estimate's bias.
    """

    def __init__(self, rules: Rules, degree: int, rng: np.random.Generator) -> None:
        self._rules, self._degree, self._rng = rules, degree, rng
        self._bets = np.array(rules.bets or (1,))
        self._sums: list[Floats] = []  # of rounds, bet regret, play regret, return and its square
        self._corrections = np.zeros((2, 2))  # sum and variance, of bet regret and return
        self.valued = self._dealt = 0

    def add(self, steps: _Steps) -> None:
        rules, unseen = self._rules, ranks_in(layout_of(self._rules), steps.observation)
        decisions = Decisions(rules, steps.observation, unseen, steps.hands, steps.waiting)
        keys = steps.round * (steps.shoe.max() + 1) + steps.shoe
        _, firsts, round_of = np.unique(keys, return_index=True, return_inverse=True)
        shoe, lasting = steps.shoe[firsts], nearly_lasts(rules, unseen, decisions.hands_to_play())
        kept = lasting[firsts]
        bet = self._bets[steps.action[firsts] * bool(rules.bets)]
        chosen = kept & ((steps.round[firsts] + shoe) % _ONE_ROUND_IN == 0)

        judged = (chosen & (bet > 0))[round_of] & (decisions.question != BET) & lasting
        values = decisions.only(judged).values()
        costs = values.max(axis=1) - values[np.arange(len(values)), steps.action[judged]]
        play = _ONE_ROUND_IN * bet * np.bincount(round_of[judged], costs, len(bet))
        won = np.bincount(round_of, steps.reward)
        betting, expected = np.zeros(len(bet)), won.copy()
        if rules.bets:
            betting[kept], expected[kept] = self._value_bets(unseen[firsts[kept]], bet[kept])
            expected -= play
        columns = (1, betting, play, expected, won**2)
        self._sums.append(np.array([np.bincount(shoe, column * kept) for column in columns]))
        self.valued, self._dealt = self.valued + int(chosen.sum()), self._dealt + len(bet)

    def result(self) -> ShoeRegret:
        rounds, betting, play, expected, squares = np.concatenate(self._sums, axis=1)
        (bet_fix, return_fix), no_fix = self._corrections.T, np.zeros(2)

        def per_round(sums: Floats, correction: Floats) -> tuple[float, float]:
            scatter = len(sums) * np.var(sums - rounds * sums.sum() / rounds.sum(), ddof=1)
            total, error = sums.sum() + correction[0], sqrt(scatter + correction[1])
            return float(total / rounds.sum()), float(error / rounds.sum())

        mean, error = per_round(expected, return_fix)
        return ShoeRegret(
            *per_round(betting + play, bet_fix),
            *per_round(betting, bet_fix),
            *per_round(play, no_fix),
            mean,
            error,
            deviation=sqrt(max(squares.sum() / rounds.sum() - mean**2, 0)),
            rounds=self.valued,
            by_shoe=np.array([rounds, expected, squares]),
            left_out_share=float(1 - rounds.sum() / self._dealt),
        )

    def _value_bets(self, unseen: Integers, bets: Integers) -> Floats:
        """Estimate each round's regret from its bet, and its expected return under best play.

        A few rounds are also solved exactly, and the estimate's errors in those are added to
        `self._corrections` to remove its bias.
        """
        estimate: EdgeEstimate = edge_estimate(self._rules, self._degree)
        edges = estimate(unseen)
        estimated = self._worth(edges, bets)
        # Exact edges are slow to compute, so they are mostly computed for the rounds in which the
        # estimate's error matters most.
        best_bets = np.where(edges > 0, self._bets[-1], self._bets[0])
        weights = estimate.error_scale(unseen) * (abs(best_bets - bets) + bets + 1)
        probabilities = weights / weights.sum()
        count = max(len(bets) // (_ONE_ROUND_IN * _ROUNDS_FOR_AN_EXACT_EDGE), _FEWEST_EXACT_EDGES)
        rows = self._rng.choice(len(bets), count, p=probabilities)
        exact = self._worth(exact_edges(self._rules, unseen[rows]), bets[rows])
        errors = (exact - estimated[:, rows]) / probabilities[rows]
        self._corrections += [errors.mean(axis=1), errors.var(axis=1, ddof=1) / count]
        return estimated

    def _worth(self, edges: Floats, bets: Integers) -> Floats:
        """Return two rows: what each bet loses against the best bet, and its expected winnings.

        `edges` holds each round's expected winnings on a bet of 1.
        """
        best = np.maximum(self._bets[0] * edges, self._bets[-1] * edges)
        return np.array([best - bets * edges, bets * edges])
