"""The games as gymnax envs, for training loops that JAX compiles whole.

No rule is written here. The solver lists what can follow each action, and the env draws from those
lists. So it has the same probabilities as the Gymnasium env, but the same seed gives other cards.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from blackjack_env.errors import InputError, require_extra, suggestion
from blackjack_env.game_graph.observations import ObservationList, round_graph
from blackjack_env.layout import STICK, layout_of
from blackjack_env.matchup import Matchup
from blackjack_env.policies.interface import Interface
from blackjack_env.rules import Rules, RulesLike, as_rules
from blackjack_env.solver.transitions import GoalTransitions, Model, Transition, model_of

require_extra("jax", "gymnax")

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
from flax import struct  # noqa: E402
from gymnax.environments import environment, spaces  # noqa: E402

Encoding = Literal["multi-discrete", "one-hot"]
Info = dict[str, jax.Array]

_STEPS_IN_A_ROUND = 100  # no round takes so many
_RESULT_BITS = 8  # an outcome's low bits hold its result, and the others hold its hand
_MOVE, _NEXT_DEAL, _FIRST_DEAL = 1, 2, 3  # what a random number is drawn for


def make(
    rules: RulesLike = "twist", encoding: Encoding = "multi-discrete"
) -> tuple["BlackjackJaxEnv", environment.EnvParams]:
    """Return a gymnax env and its default parameters. It needs the extra `jax`.

    The env works under `jax.jit`, `jax.vmap` and `jax.lax.scan`, and `bj.solve` takes it in place
    of rules. For a time limit, use `params.replace(max_steps_in_episode=50)`.

    Args:
        rules: A preset's name, a TOML file or a `Rules`. The game needs an endless shoe and no
            splits, and it may have bets only if it is played to a goal.
        encoding: `"multi-discrete"` for the integers in `env.observation_fields`, or `"one-hot"`
            for floats that a network can read.

    Returns:
        The pair `(env, params)`, as `gymnax.make` returns it.

    Example:
        >>> import jax
        >>> from blackjack_env.jax import make
        >>> env, params = make("gambler")
        >>> reset_key, step_key = jax.random.split(jax.random.key(0))
        >>> obs, state = env.reset(reset_key, params)
        >>> obs, state, reward, terminated, truncated, info = env.step(step_key, state, 0, params)
        >>> env.observation_fields
        ('hand_value', 'usable_ace', 'dealer_upcard', 'twist_count', 'chips')
        >>> round(bj.solve(env).expected_return, 4)
        0.6447
    """
    env = BlackjackJaxEnv(as_rules(rules), encoding)
    return env, env.default_params


@struct.dataclass
class BlackjackState(environment.EnvState):
    """The state of the JAX env, stored as two indices into precomputed arrays.

    `stake` numbers the player's chips and bet. `hand` numbers the observation within the round.
    """

    stake: jax.Array
    hand: jax.Array


class BlackjackJaxEnv(environment.Environment):
    """A game with gymnax's interface. `make` returns one.

    An action that is not legal now, or is outside the action space, is played as 0.
    At the end of an episode, `info["final_observation"]` repeats the observation that was acted
    on. At a time limit it is the true next observation. Insurance pays its expected value at once.
    """

    def __init__(self, rules: Rules, encoding: Encoding) -> None:
        if encoding not in get_args(Encoding):
            choices = suggestion(str(encoding), get_args(Encoding))
            raise InputError(f"The JAX env has no encoding {encoding!r}. {choices}")
        _require_a_transition_table(rules)
        self.matchup, self.encoding = Matchup(Interface(rules, encoding=encoding)), encoding
        self._layout, self._game = layout_of(rules), _game_of(rules)

    def __repr__(self) -> str:
        return f"<the JAX env of {self.rules}>"

    @property
    def rules(self) -> Rules:
        return self.matchup.rules

    @property
    def observation_fields(self) -> tuple[str, ...]:
        return self._layout.fields

    @property
    def unwrapped(self) -> "BlackjackJaxEnv":
        return self

    @property
    def name(self) -> str:
        return f"blackjack_env/{self.rules}"

    @property
    def default_params(self) -> environment.EnvParams:
        """The default parameters, with a time limit so long that it changes no result.

        A game to a goal is a random walk, which takes about the square of the goal in rounds.
        """
        return environment.EnvParams(_STEPS_IN_A_ROUND * (self.rules.goal or 1) ** 2)

    @property
    def num_actions(self) -> int:
        return self._layout.actions

    def action_space(self, params: Any = None) -> spaces.Discrete:
        return spaces.Discrete(self.num_actions)

    def observation_space(self, params: Any = None) -> spaces.Box:
        sizes = self._layout.sizes
        if self.encoding == "one-hot":
            return spaces.Box(0, 1, (sum(sizes),), jnp.float32)
        return spaces.Box(0, np.array(sizes, np.int32) - 1, (len(sizes),), jnp.int32)

    def state_space(self, params: environment.EnvParams) -> spaces.Dict:
        stakes, hands, _ = self._game.masks.shape
        sizes = {"time": params.max_steps_in_episode, "stake": stakes, "hand": hands}
        return spaces.Dict({name: spaces.Discrete(size) for name, size in sizes.items()})

    def action_masks(self, state: BlackjackState) -> jax.Array:
        """Return which actions are legal in a state, or in each of a batch of states."""
        while hasattr(state, "env_state"):  # a wrapper's state, such as that of `LogWrapper`
            state = state.env_state
        return _look_up(self._game.masks, state.stake, state.hand)

    def get_obs(self, state: BlackjackState, params: Any = None, key: Any = None) -> jax.Array:
        fields = _look_up(self._game.observations, state.stake, state.hand).astype(jnp.int32)
        if self.encoding == "multi-discrete":
            return fields
        sizes = enumerate(self._layout.sizes)
        runs = [jax.nn.one_hot(fields[..., at], size, dtype=jnp.float32) for at, size in sizes]
        return jnp.concatenate(runs, axis=-1)

    def reset_env(self, key: jax.Array, params: Any) -> tuple[jax.Array, BlackjackState]:
        stake = jnp.int32(self._game.first_stake)
        state = BlackjackState(jnp.int32(0), stake, self._new_round(key, _FIRST_DEAL))
        return self.get_obs(state), state

    def step_env(
        self, key: jax.Array, state: BlackjackState, action: Any, params: Any
    ) -> tuple[jax.Array, BlackjackState, jax.Array, jax.Array, Info]:
        game, one_round, stake = self._game, self._game.round, state.stake
        action = _checked_action(action)
        in_space = (action >= 0) & (action < self.num_actions)
        legal = in_space & _look_up(game.masks, stake, state.hand, jnp.where(in_space, action, 0))
        action = jnp.where(legal, action, STICK)
        bits = _random_bits(key, _MOVE)
        outcome = one_round.moves.draw(state.hand * self.num_actions + action, bits)
        if self.rules.bets:
            is_a_bet = state.hand == one_round.undealt
            outcome = jnp.where(is_a_bet, one_round.deals.draw(0, bits), outcome)
            stake += jnp.where(is_a_bet, action, 0)

        hand, result = outcome >> _RESULT_BITS, outcome & (2**_RESULT_BITS - 1)
        reward = _look_up(game.rewards, stake, result)
        terminated = _look_up(game.terminated, stake, result)
        if self.rules.goal:
            hand = jnp.where(hand == one_round.undealt, self._new_round(key, _NEXT_DEAL), hand)
            stake = jnp.where(terminated, state.stake, _look_up(game.next_stakes, stake, result))
        state = BlackjackState(state.time + 1, stake, jnp.where(terminated, state.hand, hand))
        return self.get_obs(state), state, reward, terminated, {"illegal_action": ~legal}

    @partial(jax.jit, static_argnames="self")
    def step(
        self, key: jax.Array, state: BlackjackState, action: Any, params: Any = None
    ) -> tuple[jax.Array, BlackjackState, jax.Array, jax.Array, jax.Array, Info]:
        """Make a move, and start a new episode if this one ends, as gymnax's own `step` does.

        This one also gives `info["action_mask"]` for the observation that it returns. It does not
        split the key, which would take longer than all the rest of the step.
        """
        params = self.default_params if params is None else params
        final, state, reward, terminated, info = self.step_env(key, state, action, params)
        truncated = self.is_truncated(state, params)
        _, first = self.reset_env(key, params)
        state = jax.tree.map(partial(jnp.where, terminated | truncated), first, state)
        info |= {"terminated": terminated, "truncated": truncated, "final_observation": final}
        info["action_mask"] = self.action_masks(state)
        return self.get_obs(state), state, reward, terminated, truncated, info

    def _new_round(self, key: jax.Array, purpose: int) -> jax.Array:
        """Return the index of a new round's first hand, or `undealt` if a bet must come first."""
        one_round = self._game.round
        if self.rules.bets:
            return jnp.int32(one_round.undealt)
        return one_round.deals.draw(0, _random_bits(key, purpose)) >> _RESULT_BITS


def _require_a_transition_table(rules: Rules) -> None:
    """Raise an error for a game that has no transition table, as the JAX env samples from one.

    A game has such a table only if its observation is its whole state.
    """
    needed = {"decks": None, "penetration": None, "max_hands": 1}
    needed |= {} if rules.goal else {"bets": None}
    if wrong := {rule: value for rule, value in needed.items() if getattr(rules, rule) != value}:
        found = ", ".join(f"{rule}={getattr(rules, rule)}" for rule in wrong)
        fix = ", ".join(f"{rule}={value}" for rule, value in wrong.items())
        raise InputError(
            f"The JAX env cannot play {rules}, which has {found}. It needs an endless shoe, no "
            f"splits, and bets only with a goal. Set {fix}, or use gymnasium.make_vec."
        )


def _checked_action(action: Any) -> jax.Array:
    action = jnp.asarray(action)
    if action.shape or jnp.issubdtype(action.dtype, jnp.inexact):
        raise InputError(
            f"An action is one integer, not {action.dtype} of shape {action.shape}. "
            "For a batch of envs, use jax.vmap(env.step)."
        )
    return action.astype(jnp.int32)


def _look_up(array: NDArray[Any], *indices: Any) -> jax.Array:
    """Return `array[indices]`. One flat index with no bounds check is quicker on a CPU."""
    flat = 0
    for index, length in zip(indices, array.shape, strict=False):
        flat = flat * length + index
    rows = jnp.asarray(array.reshape(-1, *array.shape[len(indices) :]))
    return rows.at[jnp.uint32(flat)].get(mode="promise_in_bounds")


def _random_bits(key: jax.Array, purpose: int) -> jax.Array:
    """Return 32 random bits: a hash of the key, which differs for each purpose.

    `jax.random.bits` would need a key for each purpose, and is several times as slow on a CPU.
    """
    words = jax.random.key_data(key)
    if words.ndim > 1:
        raise InputError(
            f"The env takes one key, not a batch of shape {words.shape[:-1]}. "
            "For a batch of envs, use jax.vmap(env.reset) and jax.vmap(env.step)."
        )
    bits = jnp.uint32(purpose * 0x9E3779B9 % 2**32)
    for word in words[::-1]:
        bits += word  # the rest is the finaliser of MurmurHash3
        bits = (bits ^ bits >> 16) * np.uint32(0x85EBCA6B)
        bits = (bits ^ bits >> 13) * np.uint32(0xC2B2AE35)
        bits ^= bits >> 16
    return bits


# The solver's lists as arrays


class _AliasTable:
    """Draws from any one of several distributions in constant time, by Walker's alias method.

    A distribution is spread over equally likely columns, each of which holds at most two outcomes.
    The top bits of a random number choose the column, and the other bits choose between its two.
    """

    def __init__(self, distributions: Sequence[dict[int, float]]) -> None:
        self._column_bits = max(max(map(len, distributions)) - 1, 1).bit_length()
        columns = [_columns_of(each, 2**self._column_bits) for each in distributions]
        shares, firsts, seconds = np.moveaxis(np.array(columns), -1, 0)
        self._thresholds = np.round(shares * 2 ** (32 - self._column_bits)).astype(np.uint32)
        self._outcomes = np.stack([firsts, seconds], axis=-1).astype(np.int32)

    def draw(self, row: Any, bits: jax.Array) -> jax.Array:
        """Return an outcome of the distribution in this row, given 32 random bits."""
        column = (bits >> 32 - self._column_bits).astype(jnp.int32)
        rest = bits << self._column_bits >> self._column_bits
        second = rest >= _look_up(self._thresholds, row, column)
        return _look_up(self._outcomes, row, column, second.astype(jnp.int32))


def _columns_of(distribution: dict[int, float], count: int) -> list[tuple[float, int, int]]:
    """Spread a distribution over `count` equally likely columns, for the alias method.

    Each column is (probability of picking its first outcome, first outcome, second outcome).
    """
    weights = [(probability * count, outcome) for outcome, probability in distribution.items()]
    weights += [(0.0, weights[0][1])] * (count - len(weights))
    light, heavy = [it for it in weights if it[0] < 1], [it for it in weights if it[0] >= 1]
    columns = []
    while light and heavy:
        (share, first), (weight, second) = light.pop(), heavy.pop()
        columns.append((share, first, second))
        weight -= 1 - share
        (light if weight < 1 else heavy).append((weight, second))
    return columns + [(1.0, outcome, outcome) for _, outcome in light + heavy]


class _Round:
    """The transition probabilities of one round at a bet of 1, in a form that JAX can sample.

    A *hand* is an observation of the round. One more hand, `undealt`, is the time between rounds.
    An action leads to an *outcome*: the next hand together with a *result*, which is the amount
    won and whether the round is over.
    """

    def __init__(
        self, listed: ObservationList, model: Model, won_at_deal: dict[float, float], actions: int
    ) -> None:
        self._hands = {tuple(seen): hand for hand, seen in enumerate(listed.observations.tolist())}
        self.results: dict[tuple[float, bool], int] = {}
        self.undealt = len(self._hands)

        rows = [model.transitions[seen] for seen in self._hands]
        rows.append(rows[0])  # `undealt` needs a row too, though what is drawn from it is not used
        # There may be more actions than moves, as each bet is an action.
        moves = [row.get(action, row[STICK]) for row in rows for action in range(actions)]
        self.moves = _AliasTable([self._numbered(move) for move in moves])

        deals = [(probability, seen, 0.0, False) for seen, probability in model.starts.items()]
        deals += [(probability, (), won, True) for won, probability in won_at_deal.items()]
        self.deals = _AliasTable([self._numbered(deals)])

    def _numbered(self, transitions: list[Transition]) -> dict[int, float]:
        """Convert transitions to a dict from each outcome, as an integer, to its probability.

        An outcome is the next hand and a result, `(amount won, round is over)`. A result that has
        not been seen before is added to `self.results`.
        """
        distribution: dict[int, float] = defaultdict(float)
        for probability, seen, won, over in transitions:
            result = self.results.setdefault((won, over), len(self.results))
            hand = self.undealt if over else self._hands[seen]
            distribution[hand << _RESULT_BITS | result] += probability
        return distribution


class _Game(NamedTuple):
    """All the arrays that the JAX env looks up: observations, masks, rewards and transitions.

    A *stake* is the player's chips together with the bet. A game with no goal has just one. Stakes
    with the same chips are numbered in the order of the bets, and a round starts from the first.
    """

    round: _Round
    first_stake: int
    observations: NDArray[np.int16]  # by stake and hand
    masks: NDArray[np.bool_]
    next_stakes: NDArray[np.int32]  # by stake and result
    rewards: NDArray[np.float32]
    terminated: NDArray[np.bool_]


@lru_cache(maxsize=4)
def _game_of(rules: Rules) -> _Game:
    if rules.goal:
        return _game_to_a_goal(rules)
    listed = ObservationList.of(round_graph(rules), "player")
    one_round = _Round(listed, model_of(rules), {}, listed.layout.actions)
    shown = listed.observations[None].astype(np.int16), listed.masks[None]
    return _Game(one_round, 0, *shown, *_as_arrays([[(0, *it) for it in one_round.results]]))


def _game_to_a_goal(rules: Rules) -> _Game:
    goal = GoalTransitions(rules)
    listed = goal.listed
    one_round = _Round(listed.round, goal.round, goal.won_at_deal, listed.layout.actions)

    def by_stake_and_hand(array: NDArray[Any]) -> NDArray[Any]:
        bet_questions = array[listed.stake_chips - listed.chips[0], None]  # if there are bets
        return np.concatenate([listed.by_stake(array), bet_questions], axis=1)

    def first_stake(chips: Any) -> int:
        return int(listed.stake_chips.searchsorted(chips))

    def effect(stake: int, won: float, round_is_over: bool) -> tuple[int, float, bool]:
        if not round_is_over:
            return stake, 0.0, False
        chips, bet = listed.stake_chips.item(stake), listed.stake_bets.item(stake)
        chips, reward, terminated = goal.after_round(chips, bet, won)
        return first_stake(chips), reward, terminated

    shown = by_stake_and_hand(listed.observations.astype(np.int16)), by_stake_and_hand(listed.masks)
    stakes = range(len(listed.stake_chips))
    effects = [[effect(stake, *result) for result in one_round.results] for stake in stakes]
    return _Game(one_round, first_stake(rules.chips), *shown, *_as_arrays(effects))


def _as_arrays(effects: list[list[Any]]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    stakes, rewards, terminated = np.moveaxis(np.array(effects), -1, 0)
    return stakes.astype(np.int32), rewards.astype(np.float32), terminated.astype(bool)
