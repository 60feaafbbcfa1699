"""The PettingZoo environment. It needs the `pettingzoo` extra."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray
from pettingzoo import AECEnv

from blackjack_env import spaces
from blackjack_env.engine.table import rendering
from blackjack_env.engine.table.table import Table
from blackjack_env.env import fixed
from blackjack_env.env_arguments import checked_options
from blackjack_env.errors import InputError
from blackjack_env.layout import BET, DEALER, Layout, Seat, layout_of
from blackjack_env.matchup import as_matchup
from blackjack_env.rules import RulesLike, as_rules
from blackjack_env.text.encoding import TextEncoding, played_on

_API_TEST_OPTIONS = {"options": 1}  # PettingZoo's `api_test` resets with these, and must succeed


class BlackjackAECEnv(AECEnv[str, dict[str, Any], Any]):
    """A PettingZoo env for agents who take turns at one table.

    An episode is one round, or one shoe if the shoe lasts. Where the dealer plays last, it follows
    its script, and the agents are `player_0` to `player_6`. Where the dealer takes turns, the
    agents are `player` and `dealer`, and one wins what the other loses.

    An observation is a dict of `observation`, as in `BlackjackEnv`, and `action_mask`, which is all
    zeros for an agent whose turn it is not. The reset option `cards` gives the ranks to deal first.
    `state()` is for a centralised critic, and shows the hidden cards too.

    Args:
        rules: A preset's name, a TOML file or a `Rules`, without a goal.
        players: The number of players, from 1 to 7.
        encoding: The form of an observation: `"multi-discrete"` (integers), `"one-hot"`, `"tuple"`
            or `"text"`.
        render_mode: `"ansi"`, `"human"` or `"rgb_array"`.
        strict_replies: With `encoding="text"`, raise for a reply that names no move. If False, play
            it as action 0 and set `info["unreadable_reply"]`.

    Example:
        >>> from blackjack_env.aec import BlackjackAECEnv
        >>> env = BlackjackAECEnv("vegas", players=2)
        >>> env.reset(seed=0)
        >>> env.agents, env.agent_selection
        (['player_0', 'player_1'], 'player_0')
    """

    metadata = {  # noqa: RUF012
        "name": "blackjack_v0",
        "render_modes": rendering.RENDER_MODES,
        "render_fps": 2,
        "is_parallelizable": False,
    }
    rules, encoding = fixed(), fixed()

    def __init__(
        self,
        rules: RulesLike = "twist",
        players: int = 1,
        *,
        encoding: spaces.Encoding = "multi-discrete",
        render_mode: str | None = None,
        strict_replies: bool = True,
    ) -> None:
        super().__init__()
        self._strict_replies = strict_replies
        self.rules = as_rules(rules)
        if self.rules.goal:
            raise InputError(
                f"{self.rules} is played to a goal by one agent, so it has no PettingZoo env. "
                "Use the Gymnasium env, or set chips=None and goal=None."
            )
        self.render_mode = rendering.checked_render_mode(render_mode)
        self.encoding = encoding
        self._table = self._new_table(players, seed=None)
        self._seats = {f"player_{seat}": seat for seat in range(self._table.players)}
        if self.rules.dealer_takes_turns:
            self._seats = {"player": 0, "dealer": DEALER}
        self.possible_agents = list(self._seats)
        self.agents: list[str] = []
        self.observation_fields = {agent: self._layout(agent).fields for agent in self._seats}
        actions = layout_of(self.rules).actions
        self.action_spaces = {agent: gymnasium.spaces.Discrete(actions) for agent in self._seats}
        self.observation_spaces = {
            agent: gymnasium.spaces.Dict(
                observation=spaces.observation_space(self._layout(agent), encoding),
                action_mask=gymnasium.spaces.Box(0, 1, (actions,), np.int8),
            )
            for agent in self._seats
        }
        self._state_layout = self._whole_table_layout()
        self._state_encoding: spaces.Encoding = (
            "one-hot" if encoding == "one-hot" else "multi-discrete"
        )
        self.state_fields = self._state_layout.fields
        self.state_space = spaces.observation_space(self._state_layout, self._state_encoding)
        if self._table.players == 1:  # so that the solver takes this env in place of its rules
            self.matchup = as_matchup(self.rules)

    def observation_space(self, agent: str) -> gymnasium.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gymnasium.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        options = None if options == _API_TEST_OPTIONS else options
        table = self._table if seed is None else self._new_table(self._table.players, seed)
        table.shuffle(checked_options(options, "cards").get("cards", ()))
        table.open_round()
        self._table = table
        self.agents = list(self.possible_agents)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {agent: self._info() for agent in self.agents}
        self._pass_turn()

    def step(self, action: Any) -> None:
        if not self.agents:
            raise ResetNeeded("No episode is in play. Call reset() before step().")
        agent = self.agent_selection
        if self.terminations[agent]:
            self._was_dead_step(action)
            return
        unreadable: Any = False
        if self.encoding == "text":
            seen, _ = self._table.observe(self._seats[agent])
            action, unreadable = played_on(
                self._text(agent).action(action, seen, self._strict_replies)
            )
        self.infos[agent] = self._info(not self._table.act(action), bool(unreadable))
        self._cumulative_rewards[agent] = 0.0
        self.rewards = dict.fromkeys(self.agents, 0.0)
        if self._table.turn is None:
            self._end_round()
        self._accumulate_rewards()
        self._pass_turn()

    def observe(self, agent: str) -> dict[str, Any]:
        seat = self._seats[agent]
        observation, mask = self._table.observe(seat)
        if self.encoding == "text":
            shown = self._text(agent).encode(observation, mask)
        else:
            shown = spaces.encode(observation, self._layout(agent), self.encoding)
        return {
            "observation": shown,
            "action_mask": (mask & (seat == self._table.turn)).astype(np.int8),
        }

    def state(self) -> NDArray[Any]:
        """Return every agent's observation, the dealer's true hand and whose turn it is.

        The entries are named by `state_fields`. `turn` is an index into `possible_agents`, or the
        number of agents once the episode is over.
        """
        table, agents = self._table, len(self._seats)
        if not hasattr(self, "agent_selection"):
            raise ResetNeeded("No cards have been dealt. Call reset() before state().")
        dealer = table.view(DEALER).dealer
        # While bets are taken, the hand on the table is the last round's.
        hand = [0, 0, 0] if table.question == BET else [dealer.total, dealer.soft, dealer.stuck]
        turn = agents if table.turn is None else table.turn % agents  # DEALER is -1
        seen = [table.observe(seat)[0] for seat in self._seats.values()]
        state = np.concatenate([*seen, [*hand, turn]], dtype=np.int64)
        return spaces.encode(state, self._state_layout, self._state_encoding)

    def render(self) -> Any:
        """Draw the table as the players see it."""
        return rendering.render(self._table.view(), self.render_mode)

    def close(self) -> None:
        """Do nothing, as there is nothing to release."""

    def _info(self, illegal: bool = False, unreadable: bool = False) -> dict[str, bool]:
        flagged = {} if self._strict_replies else {"unreadable_reply": unreadable}
        return {"illegal_action": illegal} | flagged

    def _end_round(self) -> None:
        won = [seat.reward or 0.0 for seat in self._table.view().seats]
        for agent, seat in self._seats.items():
            self.rewards[agent] = 0.0 - won[0] if seat == DEALER else won[seat]
        if self._table.shuffle_due:
            self.terminations = dict.fromkeys(self.agents, True)
        else:
            self._table.open_round()

    def _pass_turn(self) -> None:
        self.agent_selection = self.possible_agents[self._table.turn or 0]  # DEALER is -1
        if self.render_mode == "human":
            self.render()

    def _layout(self, agent: str) -> Layout:
        return layout_of(self.rules, "dealer" if self._seats[agent] == DEALER else "player")

    def _text(self, agent: str) -> TextEncoding:
        seat: Seat = "dealer" if self._seats[agent] == DEALER else "player"
        return TextEncoding(self.rules, seat, dealer_is_agent=self.rules.dealer_takes_turns)

    def _whole_table_layout(self) -> Layout:
        layouts = {agent: self._layout(agent) for agent in self._seats}
        sizes = {
            f"{agent}.{field}": size
            for agent, layout in layouts.items()
            for field, size in zip(layout.fields, layout.sizes, strict=True)
        }
        sizes |= {"dealer_hand.value": 32, "dealer_hand.usable_ace": 2, "dealer_hand.stuck": 2}
        sizes["turn"] = len(self._seats) + 1
        return Layout(tuple(sizes), tuple(sizes.values()), actions=0)

    def _new_table(self, players: int, seed: int | None) -> Table:
        return Table(self.rules, players, seed, dealer_decides=self.rules.dealer_takes_turns)
