"""An env with numbered states and a transition table `P`, in the style of `FrozenLake-v1`."""

from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from blackjack_env.env import BlackjackEnv, fixed
from blackjack_env.errors import InputError, whole_number
from blackjack_env.matchup import MatchupLike
from blackjack_env.solver.transitions import State, TransitionTable

NumberedRow = dict[int, list[tuple[float, int, float, bool]]]


class _NumberedTransitions(Mapping[int, NumberedRow]):
    """The transition table `P`, with each state given as a number and not as a tuple.

    A game with a goal has a huge table, so each row is built when it is first read.
    """

    def __init__(
        self, transitions: TransitionTable, states: list[State], numbers: dict[State, int]
    ) -> None:
        self._transitions, self._states, self._numbers = transitions, states, numbers
        end = len(states)
        self._rows = {end: {action: [(1.0, end, 0.0, True)] for action in transitions[states[0]]}}

    def __len__(self) -> int:
        return len(self._states) + 1

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __getitem__(self, state: int) -> NumberedRow:
        if state not in self._rows:
            end = len(self._states)
            if not (isinstance(state, Real) and 0 <= state < end and state == int(state)):
                raise KeyError(state)
            self._rows[state] = {
                action: [(p, end if over else self._numbers[to], r, over) for p, to, r, over in row]
                for action, row in self._transitions[self._states[int(state)]].items()
            }
        return self._rows[state]


class IntegerStatesEnv(gymnasium.Env[int, int]):
    """An env whose observation is a state's number. `observations[s]` gives that state's fields.

    One extra state, the last, is where every episode ends. `P[s][action]` lists `(probability, next
    state, reward, terminated)`, and `initial_state_distrib[s]` is the probability of starting in
    `s`. The reset options are `cards`, and `observation`, a state to start in.
    """

    metadata = BlackjackEnv.metadata
    rules, matchup = fixed(), fixed()

    def __init__(self, rules: MatchupLike = "twist", render_mode: str | None = None) -> None:
        self._env = BlackjackEnv(rules, encoding="tuple", render_mode=render_mode)
        try:
            transitions, starts = self._env.P, self._env.initial_state_distrib
        except AttributeError as error:
            raise InputError(str(error)) from None
        self.observations = sorted(transitions)
        self._numbers = {seen: state for state, seen in enumerate(self.observations)}
        end = self._end = len(self.observations)
        numbered = _NumberedTransitions(transitions, self.observations, self._numbers)
        self.P = numbered if self._env.rules.goal else dict(numbered)
        self.initial_state_distrib = np.array([starts.get(s, 0) for s in self.observations] + [0.0])
        self.observation_space: gymnasium.Space[Any] = Discrete(end + 1)
        self.action_space = self._env.action_space
        self.render_mode, self.encoding = render_mode, self._env.encoding
        self.rules = self._env.rules
        self.matchup = self._env.matchup.with_wrappers(self)

    def observation(self, observation: tuple[int, ...]) -> int:
        return self._numbers[observation]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        if options and "observation" in options:
            state = whole_number("The state", options["observation"], 0, self._end - 1)
            options = options | {"observation": self.observations[state]}
        super().reset(seed=seed)
        self._env.np_random = self.np_random
        observation, info = self._env.reset(options=options)
        return self.observation(observation), info

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        observation, reward, over, truncated, info = self._env.step(action)
        return self._end if over else self.observation(observation), reward, over, truncated, info

    def render(self) -> Any:
        return self._env.render()
