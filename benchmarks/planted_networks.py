"""PPO, REINFORCE and DQN as people write them, each of which can be given one bug.

Each returns the arguments for `diagnose`.
"""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical

import blackjack_env as bj

GAMBLER, TWIST = "blackjack_env/GamblerOneHot-v0", "blackjack_env/TwistOneHot-v0"

BUGS_IN_RETURNS = """done_off_by_one no_last_value critic_fitted_to_advantages time_limit_as_ending
    reset_state_at_time_limit uncut_gae forward_gae normalised_returns_only no_terminal_mask
    reward_lag stores_next_observation""".split()  # noqa: SIM905
BUGS_IN_UPDATES = """learns_from_reset_steps loss_sign inverted_ratio broadcast_critic_loss
    actor_not_optimised shuffled_advantages argmax_actions no_zero_grad""".split()  # noqa: SIM905
PPO_BUGS = BUGS_IN_RETURNS + BUGS_IN_UPDATES
REINFORCE_BUGS = """forward_sum returns_not_cut loss_sign probabilities_for_logs
    baseline_of_the_action mean_within_episodes""".split()  # noqa: SIM905
DQN_BUGS = """frozen_target no_terminal_mask broadcast_loss no_optimiser_step time_limit_as_ending
    min_for_max learns_from_reset_steps stores_next_observation""".split()  # noqa: SIM905

Arguments = dict[str, Any]


def network(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, outputs))


@dataclass(frozen=True)
class PPO:
    """It resets in the same step, unless its bug or `resets_by_a_step` needs the other mode."""

    bug: str | None = None
    seed: int = 0
    game: str = GAMBLER
    time_limit: int | None = 20
    resets_by_a_step: bool = False
    sub_envs: int = 512
    steps: int = 16
    iterations: int = 120
    epochs: int = 1
    learning_rate: float = 0.01
    gamma: float = 1.0
    lam: float = 0.6
    reward_scale: float = 1.0
    normalises_rewards: bool = False
    evaluation_steps: int = 0

    def __call__(self) -> Arguments:
        torch.manual_seed(self.seed)
        by_a_step = self.resets_by_a_step or self.bug == "learns_from_reset_steps"
        envs = watched = _make(self.game, self.sub_envs, self.time_limit, by_a_step)
        if self.normalises_rewards:
            envs = gymnasium.wrappers.vector.NormalizeReward(envs)
        inputs = envs.single_observation_space.shape[0]
        actor, critic = network(inputs, 2), network(inputs, 1)
        trained = nn.ModuleList([critic] + [actor] * (self.bug != "actor_not_optimised"))
        optimiser = torch.optim.Adam(trained.parameters(), self.learning_rate)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, self.iterations)
        player = _Player(envs, self.seed, by_a_step)
        for _ in range(self.iterations):
            with torch.no_grad():
                batch = player.play(actor, self.steps, greedy=self.bug == "argmax_actions")
                if self.bug == "stores_next_observation":
                    batch["before"] = batch["shown"]
                values = critic(batch["before"]).squeeze(-1)
                returns = self._returns(batch, values, critic)
            kept = ~batch["resets"] | (self.bug == "learns_from_reset_steps")
            columns = batch["before"], batch["actions"], batch["log_probs"], values, returns
            data = [column[kept] for column in columns]
            for _ in range(self.epochs):
                for part in torch.randperm(len(data[0])).chunk(8):
                    if self.bug != "no_zero_grad":
                        optimiser.zero_grad()
                    self._loss(actor, critic, *(column[part] for column in data)).backward()
                    optimiser.step()
            schedule.step()
        if self.evaluation_steps:
            with torch.no_grad():
                _Player(envs, 99, by_a_step).play(actor, self.evaluation_steps, greedy=True)
        learner = {"policy": actor, "critic": critic, "rollout": (values, returns)}
        return {"env": watched, "discount": self.gamma, **learner}

    def _returns(self, batch: Any, values: Any, critic: nn.Module) -> Any:
        bug, rewards = self.bug, self.reward_scale * batch["rewards"]
        terminated, ended = batch["terminated"], batch["terminated"] | batch["truncated"]
        later = critic(batch["shown" if bug == "reset_state_at_time_limit" else "after"]).squeeze(
            -1
        )
        if bug == "no_last_value":
            later[-1] = 0
        if bug in ("done_off_by_one", "no_terminal_mask"):
            later = critic(batch["shown"]).squeeze(-1)
            terminated = ended = _delayed(ended) & (bug == "done_off_by_one")
        rewards = _delayed(rewards) if bug == "reward_lag" else rewards
        stops = ended if bug == "time_limit_as_ending" else terminated
        errors = rewards + self.gamma * ~stops * later - values
        advantages, advantage = torch.zeros_like(values), 0
        for t in range(self.steps) if bug == "forward_gae" else reversed(range(self.steps)):
            carried = self.gamma * self.lam * (~ended[t] | (bug == "uncut_gae"))
            advantages[t] = advantage = errors[t] + carried * advantage
        if bug == "normalised_returns_only":
            advantages = _normalised(advantages)
        return advantages if bug == "critic_fitted_to_advantages" else advantages + values

    def _loss(self, actor: Any, critic: Any, *minibatch: Any) -> Any:
        (states, actions, old_log_probs, values, returns), bug = minibatch, self.bug
        advantages = _normalised(returns - (0 if bug == "critic_fitted_to_advantages" else values))
        if bug == "shuffled_advantages":
            advantages = advantages[torch.randperm(len(advantages))]
        policy = Categorical(logits=actor(states), validate_args=False)
        ratios = (policy.log_prob(actions) - old_log_probs).exp()
        ratios = 1 / ratios if bug == "inverted_ratio" else ratios
        gain = torch.min(ratios * advantages, ratios.clamp(0.8, 1.2) * advantages).mean()
        # A loss between the shapes (n, 1) and (n,) has the gradient of one against their mean.
        targets = returns.mean() if bug == "broadcast_critic_loss" else returns
        critic_loss = (critic(states).squeeze(-1) - targets).square().mean()
        return (
            critic_loss + (gain if bug == "loss_sign" else -gain) - 0.01 * policy.entropy().mean()
        )


@dataclass(frozen=True)
class Reinforce:
    """It plays whole rounds of `twist`, and has no critic."""

    bug: str | None = None
    seed: int = 0
    iterations: int = 150
    baseline: float = 0.0
    normalises_returns: bool = False

    def __call__(self) -> Arguments:
        actor, player = self._start()
        optimiser = torch.optim.Adam(actor.parameters(), 0.005)
        for _ in range(self.iterations):
            loss, returns = self._loss(actor, player)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        return {"env": player.envs, "policy": actor, "discount": 1, "rollout": (None, returns)}

    def gradient_error(self) -> Any:
        actor, player = self._start()
        losses = (self._loss(actor, player)[0] for _ in range(40))
        estimates = [torch.autograd.grad(-loss, [*actor.parameters()]) for loss in losses]
        return bj.gradient_error(estimates, actor, TWIST)

    def _start(self) -> tuple[nn.Module, "_Player"]:
        torch.manual_seed(self.seed)
        envs = _make(TWIST, 256, None, resets_by_a_step=False)
        return network(envs.single_observation_space.shape[0], 2), _Player(envs, self.seed, False)

    def _loss(self, actor: nn.Module, player: "_Player", steps: int = 16) -> tuple[Any, Any]:
        with torch.no_grad():
            batch, bug = player.play(actor, steps), self.bug
        ended, returns, won = batch["terminated"], torch.zeros_like(batch["rewards"]), 0
        for t in range(steps) if bug == "forward_sum" else reversed(range(steps)):
            cut = (
                _delayed(ended)[t]
                if bug == "forward_sum"
                else ended[t] & (bug != "returns_not_cut")
            )
            returns[t] = won = batch["rewards"][t] + ~cut * won
        if self.normalises_returns:
            returns = _normalised(returns)
        log_probs = Categorical(logits=actor(batch["before"])).log_prob(batch["actions"])
        weights = returns - (
            0.5 * batch["actions"] if bug == "baseline_of_the_action" else self.baseline
        )
        if bug == "mean_within_episodes":
            episodes = _delayed(ended).cumsum(0)
            weights = weights / (episodes[:, None] == episodes[None]).sum(1)
        terms = weights * (log_probs.exp() if bug == "probabilities_for_logs" else log_probs)
        # No round has more than four steps, so those in these rows are all finished.
        return (1 if bug == "loss_sign" else -1) * terms[:-4].mean(), returns


@dataclass(frozen=True)
class DQN:
    bug: str | None = None
    seed: int = 0
    game: str = GAMBLER
    time_limit: int | None = 20
    updates: int = 3000
    learning_rate: float = 0.002
    gamma: float = 1.0
    reward_scale: float = 1.0
    start: float = 0.0
    """Added to the network's first outputs, as an optimistic start."""
    gives_buffer: bool = False

    def __call__(self) -> Arguments:
        torch.manual_seed(self.seed)
        envs, bug = _make(self.game, 128, self.time_limit, resets_by_a_step=True), self.bug
        inputs = envs.single_observation_space.shape[0]
        q, player = network(inputs, 2), _Player(envs, self.seed, resets_by_a_step=True)
        q[-1].bias.data += self.start
        optimiser, target = torch.optim.Adam(q.parameters(), self.learning_rate), deepcopy(q)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, self.updates)
        widths = [inputs, 1, 1, inputs, 1]
        buffer, stored = torch.zeros(100_000, sum(widths)), 0
        for update in range(self.updates):
            with torch.no_grad():
                rows = self._rows(player.play(q, 1, greedy=True, epsilon=0.2))
                buffer[torch.arange(stored, stored + len(rows)) % len(buffer)] = rows
                stored += len(rows)
                sample = buffer[torch.randint(min(stored, len(buffer)), (256,))]
                states, actions, rewards, afters, dones = sample.split(widths, dim=1)
                later = (torch.amin if bug == "min_for_max" else torch.amax)(
                    target(afters), 1, True
                )
                targets = rewards + self.gamma * (1 - dones * (bug != "no_terminal_mask")) * later
            targets = targets.mean() if bug == "broadcast_loss" else targets
            optimiser.zero_grad()
            (q(states).gather(1, actions.long()) - targets).square().mean().backward()
            if bug != "no_optimiser_step":
                optimiser.step()
                schedule.step()
            if update % 20 == 19 and bug != "frozen_target":
                target.load_state_dict(q.state_dict())
        given = buffer[:stored].split(widths, dim=1) if self.gives_buffer else None
        return {"env": envs, "q": q, "discount": self.gamma, "transitions": given}

    def _rows(self, batch: Any) -> Any:
        step = {name: column[0] for name, column in batch.items()}
        dones = step["terminated"] | (step["truncated"] & (self.bug == "time_limit_as_ending"))
        states = step["after" if self.bug == "stores_next_observation" else "before"]
        columns = states, step["actions"], self.reward_scale * step["rewards"], step["after"], dones
        return torch.column_stack(columns)[
            ~step["resets"] | (self.bug == "learns_from_reset_steps")
        ]


class _Player:
    """Plays a vector env, and returns its steps as tensors by step and sub-env."""

    def __init__(self, envs: Any, seed: int, resets_by_a_step: bool) -> None:
        self.envs, self._resets_by_a_step = envs, resets_by_a_step
        self._shown = torch.as_tensor(envs.reset(seed=seed)[0])
        self._resets = torch.zeros(envs.num_envs, dtype=torch.bool)

    def play(self, actor: Any, steps: int, greedy: bool = False, epsilon: float = 0) -> Any:
        rows = []
        for _ in range(steps):
            logits = actor(self._shown).log_softmax(1)
            draws = torch.rand(len(logits))
            actions = logits.argmax(1) if greedy else (draws < logits[:, 1].exp()).long()
            actions = torch.where(draws < epsilon / 2, 1 - actions, actions)
            *result, info = self.envs.step(actions.numpy())
            shown, rewards, terminated, truncated = map(torch.as_tensor, result)
            after, ended = shown.clone(), terminated | truncated
            if not self._resets_by_a_step and ended.any():
                after[ended] = torch.as_tensor(np.stack(info["final_obs"][ended.numpy()]))
            row = {"before": self._shown, "actions": actions, "rewards": rewards.float()}
            row |= {"log_probs": logits.gather(1, actions[:, None])[:, 0], "resets": self._resets}
            row |= {
                "shown": shown,
                "after": after,
                "terminated": terminated,
                "truncated": truncated,
            }
            rows.append(row)
            self._shown, self._resets = shown, ended & self._resets_by_a_step
        return {name: torch.stack([row[name] for row in rows]) for name in rows[0]}


def _make(game: str, sub_envs: int, time_limit: int | None, resets_by_a_step: bool) -> Any:
    mode = gymnasium.vector.AutoresetMode("NextStep" if resets_by_a_step else "SameStep")
    if game == "CartPole-v1":  # its own vector env has only one autoreset mode
        return gymnasium.make_vec(game, sub_envs, "sync", {"autoreset_mode": mode})
    return bj.watch(
        gymnasium.make_vec(game, sub_envs, autoreset_mode=mode, max_episode_steps=time_limit)
    )


def _delayed(steps: Any) -> Any:
    return torch.cat([torch.zeros_like(steps[:1]), steps[:-1]])


def _normalised(numbers: Any) -> Any:
    return (numbers - numbers.mean()) / (numbers.std() + 1e-8)
