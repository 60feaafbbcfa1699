"""Builds, saves and loads the Stable-Baselines3 models of `train.ppo`, `a2c` and `dqn`.

A run's model is read as weights alone, so that no code in the file can run. Only
`load_bare_model` unpickles.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from inspect import signature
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
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.utils import ConstantSchedule, polyak_update, update_learning_rate

from agents.learned.sb3.lines import FastLines, SurplusLines, lines_options
from blackjack_env import InputError
from blackjack_env.arrays import Observations
from blackjack_env.files import damaged, replacing
from blackjack_env.layout import Layout, Seat, layout_of
from blackjack_env.matchup import Matchup
from blackjack_env.runs.run import Run
from blackjack_env.sb3.models import NetworkPolicy
from blackjack_env.sb3.vec_env import BlackjackVecEnv

MODEL_FILE = "model.zip"
MAX_MODEL_BYTES = 1_000_000_000  # unpacked
_WEIGHT_SUM = "weight_sum.npz"  # an extra file in the zip, which Stable-Baselines3 ignores
_PROGRESS = ("num_timesteps", "_n_updates", "learning_rate", "ent_coef", "exploration_rate")
_NOT_SAVED = ("exploration_schedule", "_last_obs", "_last_original_obs", "_last_episode_starts")
_ACTOR_BIAS = re.compile(
    r"(q_net|mlp_extractor\.policy_net|pi_features_extractor|action_net)(\..*)?\.bias"
)


def new_model(algorithm: str, matchup: Matchup, settings: dict[str, Any], seed: int) -> Any:
    """Build an untrained model and its env.

    Each setting is passed on if the model's class has a parameter of that name.
    """
    kind: Any = model_class(algorithm, matchup.layout)
    options = {name: settings[name] for name in settings.keys() & signature(kind).parameters}
    network = network_options(settings, matchup.layout, [settings["width"]] * settings["depth"])
    if not settings.get("use_rms_prop"):
        betas = settings["adam_beta1"], settings["adam_beta2"]
        network["optimizer_kwargs"] = {"betas": betas, "eps": settings["adam_eps"], "fused": True}
    env = BlackjackVecEnv(settings["num_envs"], matchup)
    model = kind("MlpPolicy", env, **options, policy_kwargs=network, seed=seed, device="cpu")
    model.set_logger(Logger(None, []))
    return model


def uses_masks(model: BaseAlgorithm) -> bool:
    """Return True if the model is told which actions are legal while it trains."""
    return isinstance(model, MaskablePPO)


def set_learning_rate(model: BaseAlgorithm, rate: float) -> None:
    """Set the model's learning rate to a constant.

    A schedule of our own would be pickled with the model, which could then not be loaded without
    this package.
    """
    model.learning_rate, model.lr_schedule = rate, ConstantSchedule(rate)
    update_learning_rate(model.policy.optimizer, rate)


def move_target_network(model: DQN) -> None:
    """Move the target network's weights the fraction `tau` of the way to the trained ones."""
    polyak_update(model.q_net.parameters(), model.q_net_target.parameters(), model.tau)


def save_model(model: BaseAlgorithm, folder: Path, weight_sum: Any, count: int) -> None:
    """Save the model in `folder`, along with the running sum of its earlier weights.

    A run ends by averaging its weights, so resuming needs `weight_sum` and the `count` of weight
    vectors in it.
    """
    with replacing(folder / MODEL_FILE) as draft:
        model.save(draft, exclude=_NOT_SAVED)
        with ZipFile(draft, "a") as archive, archive.open(_WEIGHT_SUM, "w") as file:
            np.savez(file, sum=weight_sum, count=count)


def restore_model(model: Any, folder: Path) -> tuple[Any, int]:
    """Load the checkpoint in `folder` into the model, without running any code from the file.

    Return the running sum of earlier weights and their count, as given to `save_model`.
    """
    with opened_model(folder / MODEL_FILE) as archive:
        model.set_parameters({name: read_tensors(archive, name) for name in model.get_parameters()})
        data = json.loads(archive.read("data"))
        for name in vars(model).keys() & _PROGRESS:
            setattr(model, name, type(getattr(model, name))(data[name]))
        if _WEIGHT_SUM not in archive.namelist():
            return 0, 0
        saved = np.load(BytesIO(archive.read(_WEIGHT_SUM)))
        return saved["sum"], int(saved["count"])


def load_network(run: Run, seat: Seat, stochastic: bool) -> Any:
    """Return a run's policy, with its network rebuilt from the weights alone."""
    config, path = run.config, run.folder / MODEL_FILE
    layout = layout_of(config.rules, seat)
    kind = model_class(config.algorithm, layout).policy_aliases["MlpPolicy"]
    with opened_model(path) as archive:
        weights = read_tensors(archive, "policy")
        widths = [len(bias) for name, bias in weights.items() if _ACTOR_BIAS.fullmatch(name)]
        options = network_options(config.settings, layout, widths[:-1])
        space = run.interface.native.space
        network = _rebuild_network(kind, space, spaces.Discrete(layout.actions), options, weights)
        epsilon = None
        if stochastic and config.algorithm == "dqn":
            epsilon = float(json.loads(archive.read("data"))["exploration_rate"])
    return network_policy(network, layout, stochastic, epsilon)


def network_policy(
    network: BasePolicy, layout: Layout, stochastic: bool = False, epsilon: float | None = None
) -> Any:
    """Return a run's network as a policy. A Q-network picks the best of the legal actions."""
    masked = hasattr(network, "q_net")
    if isinstance(network.features_extractor, SurplusLines) and network.device.type == "cpu":
        return _LinesPolicy(network, layout, stochastic=stochastic)
    return NetworkPolicy(network, stochastic=stochastic, epsilon=epsilon, masked=masked)


class _LinesPolicy(NetworkPolicy):
    """The policy of a `SurplusLines` network. For speed, it runs the layers once for each hand."""

    def __init__(self, network: BasePolicy, layout: Layout, stochastic: bool) -> None:
        super().__init__(network, stochastic=stochastic)
        self._lines = FastLines(network, layout)

    def outputs(self, observations: Observations) -> NDArray[np.float32]:
        return self._lines(np.ascontiguousarray(observations))[1].numpy().T


def load_bare_model(path: Path) -> SimpleNamespace:
    """Load any algorithm's saved zip as a model with no env. This runs code from the file."""
    with opened_model(path):
        saved: Any = load_from_zip_file(path, device="cpu")
        data, parameters, _ = saved
        keys = ("policy_class", "observation_space", "action_space", "policy_kwargs")
        kind, observations, actions, options = (data[key] for key in keys)
        network = _rebuild_network(kind, observations, actions, options, parameters["policy"])
    return SimpleNamespace(**data | {"policy": network, "env": None, "__name__": str(path)})


def model_class(algorithm: str, layout: Layout) -> type[BaseAlgorithm]:
    """Return the class that trains a run, and whose `load` opens the run's model."""
    return {"ppo": PPO if layout.actions == 2 else MaskablePPO, "a2c": A2C, "dqn": DQN}[algorithm]


def network_options(settings: dict[str, Any], layout: Layout, widths: list[int]) -> dict[str, Any]:
    """Return the `policy_kwargs` of a run's network, whose hidden layers have these widths."""
    activation = {"tanh": torch.nn.Tanh, "relu": torch.nn.ReLU}[settings["activation"]]
    if settings.get("network") == "lines":
        return lines_options(layout, widths, activation)
    return {"net_arch": widths, "activation_fn": activation}


@contextmanager
def opened_model(path: Path) -> Iterator[ZipFile]:
    """Open a saved model's zip. Any error while reading it is reported as a damaged file."""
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


def _rebuild_network(
    kind: Any, observations: Any, actions: Any, options: dict[str, Any], weights: dict[str, Any]
) -> BasePolicy:
    with torch.random.fork_rng(devices=[]):  # loading must not move the caller's random stream
        network = kind(observations, actions, ConstantSchedule(0), **options)
    network.load_state_dict(weights)
    return network
