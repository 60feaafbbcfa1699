"""Stable-Baselines3 networks as policies: greedy, and never playing an illegal move."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from sb3_contrib import MaskablePPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.utils import ConstantSchedule

from agents.runs.run import Run
from blackjack_env import InputError, Policy, Rules
from blackjack_env.envs.spaces import encode, observation_space
from blackjack_env.policies import Masks, Observations
from blackjack_env.rules import RulesLike, as_rules
from blackjack_env.rules.layout import STICK, Layout, Seat, layout_of
from blackjack_env.rules.presets import PRESETS

MODEL_FILE = "model.zip"
MAX_MODEL_BYTES = 1_000_000_000  # unpacked
_ROWS_AT_ONCE = 16_384
_ACTOR_BIAS = re.compile(r"(q_net|mlp_extractor\.policy_net|action_net)(\..*)?\.bias")


def as_policy(
    model: BaseAlgorithm, rules: RulesLike | None = None, seat: Seat = "player"
) -> Policy:
    """The model's best legal action. Only a one-hot model of house rules needs `rules`."""
    if rules is not None:
        return _fitted(model.policy, layout_of(as_rules(rules), seat), "The model")
    space, actions = model.observation_space, int(getattr(model.action_space, "n", 0))
    if isinstance(space, spaces.MultiDiscrete):
        return _Greedy(model.policy, Layout((), tuple(space.nvec.tolist()), actions))
    for layout in _preset_layouts():
        if _fits(model.policy, layout):
            return _Greedy(model.policy, layout)
    raise InputError(f"No preset has the observations {space}. Use as_policy(model, rules).")


def load_network(run: Run) -> Policy:
    """A run's network, rebuilt from its weights alone, so that no code in the file can run."""
    config, path = run.config, run.folder / MODEL_FILE
    layout = layout_of(config.rules, config.seat)
    kind = model_class(config.algorithm, layout).policy_aliases["MlpPolicy"]
    with opened_model(path) as archive:
        weights = read_tensors(archive, "policy")
        widths = [len(bias) for name, bias in weights.items() if _ACTOR_BIAS.fullmatch(name)]
        network = _rebuilt(
            kind,
            observation_space(layout, "multi-discrete"),
            spaces.Discrete(layout.actions),
            network_shape(widths[:-1]),
            weights,
        )
    return _Greedy(network, layout)


def load_bare_model(path: Path, layout: Layout) -> Policy:
    """The model that any algorithm's `save` wrote. This unpickles, and so runs code from it."""
    with opened_model(path):
        saved: Any = load_from_zip_file(path, device="cpu")
        data, parameters, _ = saved
        keys = ("policy_class", "observation_space", "action_space", "policy_kwargs")
        kind, observations, actions, options = (data[key] for key in keys)
        network = _rebuilt(kind, observations, actions, options, parameters["policy"])
    return _fitted(network, layout, str(path))


def model_class(algorithm: str, layout: Layout) -> type[BaseAlgorithm]:
    """The class that trains a run, and whose `load` opens its model."""
    return {"ppo": PPO if layout.actions == 2 else MaskablePPO, "a2c": A2C, "dqn": DQN}[algorithm]


def network_shape(widths: list[int]) -> dict[str, Any]:
    """The `policy_kwargs` of every run's network, given its hidden layers."""
    return {"net_arch": widths, "activation_fn": torch.nn.ReLU}


@contextmanager
def opened_model(path: Path) -> Iterator[ZipFile]:
    """Opens a saved model. Whatever goes wrong in reading it is reported as damage."""
    if not path.is_file():
        raise InputError(f"{path} is missing. Restore it, or train again.")
    try:
        with ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
                raise ValueError(f"it unpacks to over {MAX_MODEL_BYTES:,} bytes")
            yield archive
    except Exception as error:
        fault = str(error).partition("\n")[0].partition(". ")[0].rstrip(".: ")
        raise InputError(f"{path} is damaged ({fault}). Restore it, or train again.") from None


def read_tensors(archive: ZipFile, name: str) -> dict[str, Any]:
    return torch.load(BytesIO(archive.read(f"{name}.pth")), "cpu", weights_only=True)


@dataclass(frozen=True)
class _Greedy:
    network: Any
    layout: Layout

    def __call__(self, observations: Observations, masks: Masks) -> NDArray[np.int64]:
        observations = np.asarray(observations)
        if observations.shape[1:] != (len(self.layout.sizes),):
            raise InputError(
                f"This network takes a batch of shape (n, {len(self.layout.sizes)}); "
                f"found shape {observations.shape}."
            )
        scores = np.empty(np.shape(masks), np.float32)
        for start in range(0, len(scores), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            scores[rows] = self._scores(observations[rows]).cpu().numpy()
        if not np.isfinite(scores).all():
            raise InputError("The network's outputs are not finite: its training diverged.")
        if isinstance(self.network, ActorCriticPolicy):
            # Trained without masks, it has learned that an illegal action is a way to stick.
            best = scores.argmax(axis=1)
            return np.where(np.asarray(masks)[np.arange(len(best)), best], best, STICK)
        return np.where(masks, scores, -np.inf).argmax(axis=1)

    @torch.no_grad()
    def _scores(self, observations: Observations) -> torch.Tensor:
        network = self.network
        if isinstance(network.observation_space, spaces.Box):
            observations = encode(observations, self.layout, "one-hot")
        batch = torch.tensor(np.ascontiguousarray(observations), device=network.device)
        network.set_training_mode(False)
        if hasattr(network, "q_net"):
            return network.q_net(batch)
        if hasattr(network, "quantile_net"):
            return network.quantile_net(batch).mean(dim=1)
        if hasattr(network, "get_distribution"):
            return network.get_distribution(batch).distribution.logits
        return torch.nn.functional.one_hot(network(batch), self.layout.actions)


def _rebuilt(
    kind: Any, observations: Any, actions: Any, options: dict[str, Any], weights: dict[str, Any]
) -> BasePolicy:
    with torch.random.fork_rng(devices=[]):  # loading must not move the caller's random stream
        network = kind(observations, actions, ConstantSchedule(0), **options)
    network.load_state_dict(weights)
    return network


def _fits(network: BasePolicy, layout: Layout) -> bool:
    encodings = (observation_space(layout, "multi-discrete"), observation_space(layout, "one-hot"))
    same_actions = network.action_space == spaces.Discrete(layout.actions)
    return same_actions and network.observation_space in encodings


def _fitted(network: BasePolicy, layout: Layout, name: str) -> Policy:
    if not _fits(network, layout):
        raise InputError(
            f"{name} observes {network.observation_space} and acts in {network.action_space}; "
            f"these rules give sizes {layout.sizes} and {layout.actions} actions. "
            "Give the rules that it was trained on."
        )
    return _Greedy(network, layout)


def _preset_layouts() -> Iterator[Layout]:
    for rules in map(Rules.preset, PRESETS):
        yield layout_of(rules)
        if rules.dealer_takes_turns:
            yield layout_of(rules, "dealer")
