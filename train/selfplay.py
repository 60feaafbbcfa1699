"""Self-play: the player and the dealer learn from playing each other.

The method is tabular mirror descent with an entropy bonus, and with averaging. The two seats take
turns to play a batch of rounds and learn from it. Each seat keeps:

1. action values against the other seat's current policy, from the last batch (Expected SARSA);
2. the mean advantage of action 1 over all batches, whose softmax is the seat's current policy;
3. the mean of all its current policies so far, which is the policy that a run saves.

If each seat played greedily, the two would chase each other round the equilibrium for ever. The
softmax damps that, and its temperature falls as the advantages grow more certain. Averaging the
policies cancels the circling and the noise that remain.
"""

from math import ceil, sqrt
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from agents.learned.selfplay import Strategy, read_strategies, write_strategies
from blackjack_env import InputError, Rules
from blackjack_env.arrays import Floats, Integers
from blackjack_env.compiled.hashing import ObservationIndex, find_row
from blackjack_env.compiled.jit import Kernel, rules_in
from blackjack_env.envs import for_kernels
from blackjack_env.envs.for_kernels import open_table
from blackjack_env.game_graph.observations import duel_observations
from blackjack_env.layout import Seat, layout_of
from blackjack_env.matchup import Matchup
from blackjack_env.policies import TablePolicy
from blackjack_env.policies.interface import Interface
from blackjack_env.runs.curve import Point
from train.learner import Algorithm, Settings, Steps, episode_metrics
from train.runner.command import command

SMALLEST_BATCH, LARGEST_BATCH = 2_000, 2_000_000  # steps of both seats together
BATCH_GROWTH = 20  # within those limits, a batch is this × √(steps made)
EXPLORING_TEMPERATURE = (
    0.04  # added while a seat learns, so it tries both actions if they are close
)


class SelfPlaySettings(Settings):
    steps: Steps = 200_000_000
    """The number of decisions to learn from, half of them in each seat."""
    temperature: Annotated[float, Field(ge=1e-6, le=1e6)] = 25.0
    """The temperature of the softmax, which acts as an entropy bonus, is this / √(steps made)."""
    exploration: Annotated[float, Field(ge=0, le=1)] = 0.08
    """The probability that the seat which is learning makes a random move."""
    forgetting: Annotated[float, Field(ge=0, le=10)] = 1.0
    """How much more recent batches count in the means of the advantages and of the policies. Step t
    has the weight t to this power, so 0 gives the plain mean."""

    def check(self, matchup: Matchup) -> None:
        if matchup.rules.goal:
            raise InputError(
                f"Self-play learns both seats of a single round, and {matchup.rules} is played to "
                "a goal against the scripted dealer. Train it with ppo, a2c, dqn or tabular."
            )
        if matchup.rival is not None:
            raise InputError("Self-play learns both seats, and so takes no seat or rival.")


class SeatLearner:
    """Learns the policy of one seat, the player's or the dealer's, in self-play.

    There are two actions, so a policy is an array with the probability of action 1 at each
    observation.
    """

    def __init__(self, rules: Rules, seat: Seat) -> None:
        self._rules, self._seat, self._layout = rules, seat, layout_of(rules, seat)
        observations, masks = duel_observations(rules, seat)
        self._index = ObservationIndex(self._layout)
        self._has_choice = masks[self._index.add(observations).argsort(), 1]
        self._keys = self._index.observations @ self._layout.strides
        self._action_values = np.zeros(masks.shape)
        self._advantages = np.zeros(len(masks))
        self._current = 0.5 * self._has_choice
        self._average = self._current.copy()

    def face(self, rival: "SeatLearner", seed: int) -> None:
        """Set up a card table at which this seat plays against the other."""
        matchup = Matchup(Interface(self._rules, self._seat), rival.current_policy())
        self._rival, self._table = rival, open_table(matchup, seed)

    def evaluate(self, steps: int, temperature: float, settings: SelfPlaySettings) -> Point:
        """Estimate new action values, by playing against the other seat's current policy."""
        tables, compiled_rules, rival_probabilities = self._table
        rival_probabilities[self._rival._keys] = self._rival._current
        softer = self._softmax(temperature + EXPLORING_TEMPERATURE)
        behaviour = softer + settings.exploration * (0.5 * self._has_choice - softer)
        values = self._action_values
        state_values = values[:, 0] + self._current * (values[:, 1] - values[:, 0])
        targets, counts = np.zeros(values.shape), np.zeros(values.shape, np.int64)
        play = play_rounds.for_steps(settings.steps, compiled_rules)
        winnings, rounds = play(
            *(steps, tables, compiled_rules, rival_probabilities, self._index.slots),
            *(behaviour, state_values, targets, counts, np.zeros(len(self._layout.fields), int)),
        )
        np.divide(targets, counts, out=values, where=counts > 0)
        return episode_metrics(rounds, winnings, steps)

    def improve(self, weight: float, temperature: float) -> None:
        """Improve the policy from the latest action values.

        The running mean of the advantages is updated, and its softmax becomes the current policy.
        That is then mixed into the average policy. `weight` is the latest batch's share of both
        means.
        """
        advantages = self._action_values[:, 1] - self._action_values[:, 0]
        self._advantages += weight * (advantages - self._advantages)
        self._current = self._softmax(temperature)
        self._average += weight * (self._current - self._average)

    def current_policy(self) -> TablePolicy:
        return self._policy(self._current)

    def average_policy(self) -> TablePolicy:
        return self._policy(self._average)

    def strategy(self) -> Strategy:
        arrays = (self._average, self._current, self._advantages, self._action_values)
        return Strategy(self._index.observations, *arrays)

    def restore(self, saved: Strategy) -> None:
        if not np.array_equal(saved.observations, self._index.observations):
            raise InputError(f"The {self._seat}'s checkpoint is not from a run of {self._rules}.")
        _, self._average, self._current, self._advantages, self._action_values = saved

    def _softmax(self, temperature: float) -> Floats:
        return (1 + np.tanh(self._advantages / temperature / 2)) / 2 * self._has_choice

    def _policy(self, probabilities: Floats) -> TablePolicy:
        both = np.column_stack([1 - probabilities, probabilities])
        return TablePolicy(self._layout, self._index.observations, both)


class SelfPlayLearner:
    def __init__(self, matchup: Matchup, settings: SelfPlaySettings, seed: int) -> None:
        self.steps, rules = 0, matchup.rules
        self.player, self.dealer = SeatLearner(rules, "player"), SeatLearner(rules, "dealer")
        self._rules, self._settings = rules, settings

    def reset(self, seed: int) -> None:
        self.player.face(self.dealer, 2 * seed)
        self.dealer.face(self.player, 2 * seed + 1)

    def learn(self, until: int) -> dict[str, float]:
        settings, left = self._settings, until - self.steps
        wanted = np.clip(BATCH_GROWTH * sqrt(self.steps), SMALLEST_BATCH, LARGEST_BATCH)
        batch = left // ceil(left / wanted)  # equal batches: a tiny last one would be all noise
        weight = 1 - (self.steps / (self.steps + batch)) ** (1 + settings.forgetting)
        self.steps += batch
        temperature = settings.temperature / sqrt(self.steps)
        metrics = self.player.evaluate(ceil(batch / 2), temperature, settings)
        self.player.improve(weight, temperature)
        self.dealer.evaluate(ceil(batch / 2), temperature, settings)
        self.dealer.improve(weight, temperature)
        return metrics | {"train/temperature": temperature}

    def policy(self) -> TablePolicy:
        return self.player.average_policy()

    def save(self, folder: Path) -> None:
        write_strategies(folder, self.steps, self.player.strategy(), self.dealer.strategy())

    def restore(self, folder: Path) -> None:
        self.steps, saved = read_strategies(folder, self._rules)
        self.player.restore(saved["player"])
        self.dealer.restore(saved["dealer"])


@Kernel
def play_rounds(
    decisions: int,
    tables: for_kernels.Opaque,
    compiled_rules: for_kernels.Opaque,
    rival: Floats,
    slots: Integers,
    behaviour: Floats,
    state_values: Floats,
    targets: Floats,
    counts: Integers,
    observation: Integers,
) -> tuple[float, int]:
    """Play rounds until this many `decisions` are made, and add up the targets of Expected SARSA.

    Return the total winnings and the number of rounds. `behaviour` is the probability of action 1
    at each observation. Each decision adds 1 to its cell of `counts`, and its target to its cell of
    `targets`. The target is the next observation's value, or the reward if the round has ended.
    """
    table, rules = tables[0], rules_in(compiled_rules)
    winnings, rounds = 0.0, 0
    while decisions > 0:
        for_kernels.start_round(table, rules, rival)
        row = find_row(slots, for_kernels.observe(table, rules, observation))
        while True:
            action = int(for_kernels.uniform(table) < behaviour[row])
            counts[row][action] += 1
            decisions -= 1
            if for_kernels.act(table, rules, rival, action):
                break
            following = find_row(slots, for_kernels.observe(table, rules, observation))
            targets[row][action] += state_values[following]
            row = following
        reward, _ = for_kernels.round_result(table, rules)
        targets[row][action] += reward
        winnings += reward
        rounds += 1
    return winnings, rounds


ALGORITHM = Algorithm(
    "selfplay",
    "Train the player and the dealer of a twist game against each other, towards the equilibrium.",
    SelfPlaySettings,
    SelfPlayLearner,
)
main = command(ALGORITHM)

if __name__ == "__main__":
    main()
