"""Saved models: a run's, which is read as weights alone, and any other, which is unpickled."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from zipfile import ZipFile

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from sb3_contrib import MaskablePPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.utils import ConstantSchedule

from agents.learned.sb3.lines import FastLines, SurplusLines, lines_options
from blackjack_env import InputError
from blackjack_env.arrays import Observations
from blackjack_env.files import damaged
from blackjack_env.layout import Layout, Seat, layout_of
from blackjack_env.runs.run import Run
from blackjack_env.sb3.models import NetworkPolicy

MODEL_FILE = "model.zip"
MAX_MODEL_BYTES = 1_000_000_000  # unpacked
_ACTOR_BIAS = re.compile(
    r"(q_net|mlp_extractor\.policy_net|pi_features_extractor|action_net)(\..*)?\.bias"
)


def load_network(run: Run, seat: Seat, stochastic: bool) -> Any:
    """A run's network, rebuilt from its weights alone, so that no code in the file can run."""
    config, path = run.config, run.folder / MODEL_FILE
    layout = layout_of(config.rules, seat)
    kind = model_class(config.algorithm, layout).policy_aliases["MlpPolicy"]
    with opened_model(path) as archive:
        weights = read_tensors(archive, "policy")
        widths = [len(bias) for name, bias in weights.items() if _ACTOR_BIAS.fullmatch(name)]
        options = network_options(config.settings, layout, widths[:-1])
        space = run.interface.native.space
        network = _rebuilt(kind, space, spaces.Discrete(layout.actions), options, weights)
        epsilon = None
        if stochastic and config.algorithm == "dqn":
            epsilon = float(json.loads(archive.read("data"))["exploration_rate"])
    return run_policy(network, layout, stochastic, epsilon)


def run_policy(
    network: BasePolicy, layout: Layout, stochastic: bool = False, epsilon: float | None = None
) -> Any:
    """How a run's network plays. Its DQN takes the best of the legal actions."""
    masked = hasattr(network, "q_net")
    if isinstance(network.features_extractor, SurplusLines) and network.device.type == "cpu":
        return _LinesPolicy(network, layout, stochastic=stochastic)
    return NetworkPolicy(network, stochastic=stochastic, epsilon=epsilon, masked=masked)


class _LinesPolicy(NetworkPolicy):
    def __init__(self, network: BasePolicy, layout: Layout, stochastic: bool) -> None:
        super().__init__(network, stochastic=stochastic)
        self._lines = FastLines(network, layout)

    def outputs(self, observations: Observations) -> NDArray[np.float32]:
        return self._lines(np.ascontiguousarray(observations))[1].numpy().T


def load_bare_model(path: Path) -> SimpleNamespace:
    """What any algorithm's `save` wrote, as a model with no env. This runs code from the file."""
    with opened_model(path):
        saved: Any = load_from_zip_file(path, device="cpu")
        data, parameters, _ = saved
        keys = ("policy_class", "observation_space", "action_space", "policy_kwargs")
        kind, observations, actions, options = (data[key] for key in keys)
        network = _rebuilt(kind, observations, actions, options, parameters["policy"])
    return SimpleNamespace(**data | {"policy": network, "env": None, "__name__": str(path)})


def model_class(algorithm: str, layout: Layout) -> type[BaseAlgorithm]:
    """The class that trains a run, and whose `load` opens its model."""
    return {"ppo": PPO if layout.actions == 2 else MaskablePPO, "a2c": A2C, "dqn": DQN}[algorithm]


def network_options(settings: dict[str, Any], layout: Layout, widths: list[int]) -> dict[str, Any]:
    """The `policy_kwargs` of a run's network, given its settings and its hidden layers."""
    activation = {"tanh": torch.nn.Tanh, "relu": torch.nn.ReLU}[settings["activation"]]
    if settings.get("network") == "lines":
        return lines_options(layout, widths, activation)
    return {"net_arch": widths, "activation_fn": activation}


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
        reason = str(error).partition("\n")[0].partition(". ")[0].rstrip(".: ")
        raise damaged(path, reason) from None


def read_tensors(archive: ZipFile, name: str) -> dict[str, Any]:
    return torch.load(BytesIO(archive.read(f"{name}.pth")), "cpu", weights_only=True)


def _rebuilt(
    kind: Any, observations: Any, actions: Any, options: dict[str, Any], weights: dict[str, Any]
) -> BasePolicy:
    with torch.random.fork_rng(devices=[]):  # loading must not move the caller's random stream
        network = kind(observations, actions, ConstantSchedule(0), **options)
    network.load_state_dict(weights)
    return network
