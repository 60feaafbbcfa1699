"""A run folder and its config: what was trained, in which game and with which settings."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from blackjack_env.baselines.names import is_baseline
from blackjack_env.errors import InputError
from blackjack_env.files import damaged, replacing
from blackjack_env.layout import Seat, layout_of, require_turns
from blackjack_env.policies.env_inspection import has_rules_of_blackjack_v1
from blackjack_env.policies.interface import AnyEncoding, Interface, UnknownWrapper
from blackjack_env.rules import Rules
from blackjack_env.runs.curve import CURVE_FILE, read_curve
from blackjack_env.runs.settings import flattened

TRAINERS = ("ppo", "a2c", "dqn", "tabular", "recurrent", "selfplay")  # the commands in train/
SELF_PLAY = "selfplay"  # the trainer that learns both seats at once
RUNS = Path("runs")
FORMAT = 4
CONFIG_FILE = "config.json"
PARTIAL = ".partial"  # ends the name of a folder that is still being written
MAX_SEED = 2**32 - 1
MAX_STEPS = 10**13


class Upgrade(BaseModel, frozen=True):
    """Records that a run was resumed at `step` with different versions of the libraries."""

    step: int
    versions: dict[str, str]


class RunConfig(BaseModel, frozen=True):
    """The contents of a run's config.json."""

    format: Annotated[int, Field(ge=1)] = FORMAT
    algorithm: Annotated[str, Field(min_length=1)]
    recorded: bool = False  # True if a Recorder made the run; `algorithm` is then the user's name
    group: str | None = None  # set by the user: runs of one group are seeds of one method
    rules: Rules
    seat: Seat = "player"
    encoding: AnyEncoding = "multi-discrete"  # how the training env showed observations
    wrappers: tuple[str, ...] = ()  # the names of that env's observation wrappers
    rival: str | None = None  # the policy in the other seat; None is the scripted dealer
    rival_digest: str | None = None  # a hash of the rival's action probabilities, if they are saved
    seed: Annotated[int, Field(ge=0, le=MAX_SEED, strict=True)]
    steps: Annotated[int, Field(ge=0, le=MAX_STEPS)]  # MAX_STEPS until a recorder is closed
    settings: dict[str, Any]
    points: Annotated[int, Field(ge=1)] | None = None  # how often to score; None for the default
    code_digest: str | None = None  # a hash of the user's code and of the modules that it imports
    input_digests: dict[str, str] = {}  # hashes of that code's inputs, such as its command line
    versions: dict[str, str]  # the versions of Python and the libraries when the run began
    upgrades: tuple[Upgrade, ...] = ()

    @property
    def all_versions(self) -> list[dict[str, str]]:
        """Each set of library versions that the run was trained with, in order."""
        return [self.versions, *(upgrade.versions for upgrade in self.upgrades)]

    @property
    def seats(self) -> tuple[Seat, ...]:
        """The seats that the run has a policy for."""
        return ("player", "dealer") if self.algorithm == SELF_PLAY else (self.seat,)

    @property
    def compared_settings(self) -> dict[str, Any]:
        """The settings to compare with another run's, to see if only the seed differs.

        Nested settings get dotted names such as "args.lr", and any nested seed is left out.
        """
        if self.format < 4:  # these runs must stay in the groups that they have always formed
            return self.settings
        flat = flattened(self.settings)
        return {name: value for name, value in flat.items() if not name.endswith(".seed")}

    @property
    def recipe(self) -> dict[str, Any]:
        """Everything that defines the experiment, apart from the algorithm and the seed.

        Two runs of one algorithm with equal recipes count as seeds of the same method.
        """
        rival = f"{self.rival} #{self.rival_digest[:8]}" if self.rival_digest else self.rival
        recipe: dict[str, Any] = {"rules": str(self.rules), "rival": rival}
        if self.group:
            return recipe | {"group": self.group}
        releases = dict.fromkeys(str(each.get("blackjack-env")) for each in self.all_versions)
        recipe["version"] = "+".join(releases)
        if not self.recorded:
            return recipe | {"steps": self.steps} | self.settings
        # The steps are left out: a learner that counts episodes ends on another step for each seed.
        recipe["env"] = "+".join([self.encoding, *self.wrappers])
        recipe["code"] = self.code_digest and self.code_digest[:8]
        recipe |= {kind: digest[:8] for kind, digest in self.input_digests.items()}
        settings = self.compared_settings.items()
        return {f"own {k}" if k in recipe else k: value for k, value in settings} | recipe

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.recorded == (self.algorithm in TRAINERS):
            raise ValueError(f"algorithm cannot be {self.algorithm!r}")
        if self.seat == "dealer" and self.rival is None:
            raise ValueError("a dealer needs a rival")
        layout_of(self.rules, self.seat)
        if self.rival is not None:
            require_turns(self.rules)
        return self


@dataclass(frozen=True)
class Run:
    """A run folder, and its config."""

    folder: Path
    config: RunConfig

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> Self:
        """Open a run folder by reading its config.json, even one from an earlier release."""
        folder = Path(folder)
        path = folder / CONFIG_FILE
        if not path.is_file():
            raise InputError(f"{folder} is not a run folder: it has no {CONFIG_FILE}.")
        try:
            saved = json.loads(path.read_bytes())
            if (version := saved["format"]) > FORMAT:
                raise InputError(f"it has format {version}, from a newer blackjack-env. Upgrade.")
            config = RunConfig.model_validate(saved)
            settings = _all_settings(config.algorithm, config.rules, config.settings)
            return cls(folder, config.model_copy(update={"settings": settings}))
        except InputError as error:
            raise InputError(f"Cannot open {path}: {error}") from None
        except ValidationError as error:
            first = error.errors()[0]
            cause = [*map(str, first["loc"]), first["msg"].removeprefix("Value error, ")]
            raise damaged(path, ": ".join(cause)) from None
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise damaged(path, error) from None

    @property
    def interface(self) -> Interface:
        """The env that the run was trained in.

        Only the names of its wrappers were saved, so using one of them raises `InputError`.
        """
        config, unknown = self.config, []
        if config.wrappers:
            unknown = [f"{config.algorithm} was recorded in {', '.join(config.wrappers)}"]
        elif config.format < 3 and config.recorded and has_rules_of_blackjack_v1(config.rules):
            unknown = [f"{config.algorithm} may or may not have been recorded in Blackjack-v1"]
        wrappers = tuple(map(UnknownWrapper, unknown))
        return Interface(config.rules, config.seat, config.encoding, wrappers)

    @property
    def finished(self) -> bool:
        """Whether the run reached its last step, or its recorder was closed without an error."""
        if self.config.recorded:
            return self.config.steps < MAX_STEPS
        with suppress(InputError):  # a damaged curve does not spoil the policy
            return all(point["step"] >= self.config.steps for point in read_curve(self.folder)[-1:])
        return True

    def damaged(self, cause: str) -> InputError:
        """Return the error for a config that is valid JSON but has an impossible value."""
        return damaged(self.folder / CONFIG_FILE, cause)

    def write_config(self) -> None:
        with replacing(self.folder / CONFIG_FILE) as draft:
            draft.write_text(json.dumps(self.config.model_dump(mode="json"), indent=2) + "\n")


def is_run(folder: str | os.PathLike[str]) -> bool:
    """Return True if the folder holds a run, even a damaged one.

    Having a config.json is not enough, as other programs write files of that name too.
    """
    path = Path(folder, CONFIG_FILE)
    if not path.is_file():
        return False
    if path.with_name(CURVE_FILE).exists():
        return True
    with suppress(OSError, ValueError, RecursionError):
        saved = json.loads(path.read_bytes())
        return isinstance(saved, dict) and {"format", "algorithm", "rules"} <= saved.keys()
    return False


def run_folders(root: Path = RUNS) -> list[Path]:
    """Return the runs under a folder, at any depth, in the order that they were last trained."""
    folders = (config.parent for config in root.rglob(CONFIG_FILE))
    whole = (folder for folder in folders if is_run(folder) and folder.suffix != PARTIAL)
    return sorted(whole, key=lambda folder: (_last_trained(folder), folder))


def _last_trained(folder: Path) -> float:
    """Return when the run was last trained, judged by when its learning curve was written.

    The folder's own time will not do, as saving a picture there changes it.
    """
    curve = folder / CURVE_FILE
    return (curve if curve.exists() else folder / CONFIG_FILE).stat().st_mtime


def find_run(name: str | os.PathLike[str], seat: Seat | None = None) -> Run | None:
    """Return the run with this name, or None if the name is not that of a run.

    The name `latest` means the run in runs/ that was trained last, in `seat` if that is given.
    """
    word = name.strip().lower() if isinstance(name, str) else ""
    if word == "latest":
        for folder in reversed(run_folders()):
            if seat in (None, *(run := Run.open(folder)).config.seats):
                return run
        raise InputError(
            f"There is no latest {seat or 'run'} in {RUNS}/. Train one with python -m train.ppo."
        )
    if is_baseline(word):
        return None
    return Run.open(name) if Path(name).is_dir() else None


def _all_settings(algorithm: str, rules: Rules, stored: dict[str, Any]) -> dict[str, Any]:
    """Return a run's stored settings, adding any that an older release used but did not store.

    Those releases wrote config.json in format 1 or 2.
    """
    if algorithm == "tabular":
        return {"epsilon": 0.1, "step_size": 0.001} | stored
    if algorithm == "recurrent":
        return {"slope_coef": 0.0} | stored
    if algorithm not in ("ppo", "a2c", "dqn") or "loop" in stored:
        return stored
    # Whether the run began in format 1. Its `format` cannot say, as resuming raises that number.
    first = "averaged_share" not in stored
    implied = {
        "loop": "fast",
        "gamma": 1.0,
        "credit": "round" if rules.penetration and (rules.bets or not first) else "episode",
        "activation": "relu",
        "lr_schedule": "linear" if first else "quadratic",
        "adam_beta1": 0.9,
        "adam_beta2": 0.999 if first else 0.99,
        "adam_eps": 1e-5 if first and algorithm != "dqn" else 1e-8,
        "averaged_share": 0.0,
    }
    if algorithm == "dqn":
        train_freq = stored.get("train_freq", 1)
        implied |= {
            "max_grad_norm": 10.0,
            "shuffle": first,
            "train_freq": train_freq,
            "learning_starts": 0,
            "target_update_interval": stored["num_envs"] * train_freq,
            "exploration_fraction": 0.5,
            "exploration_initial_eps": 1.0,
            "targets": "one-step" if first else "multi-step",
            "reward_scale": 0.25 / max(rules.bets or [1]),
        }
        return implied | stored
    implied |= {
        "max_grad_norm": 0.5,
        "normalize_advantage": False,
        "ent_coef_schedule": "linear" if first else "cubic",
        "objective": "rewards" if rules.bets else "mean",
        "edge_of": "sampling" if rules.bets else "greedy",
        "network": "mlp",
    }
    if algorithm == "a2c":
        return implied | {"use_rms_prop": False, "rms_prop_eps": 1e-5} | stored
    return implied | {"shuffle": False, "target_kl": None, "clip_range_vf": None} | stored
