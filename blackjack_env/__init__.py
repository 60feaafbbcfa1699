"""Blackjack for reinforcement learning: all that you need to train and judge an agent of your own.

Importing this package registers its Gymnasium ids, such as `blackjack_env/Twist-v0`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from blackjack_env.envs import register_envs
from blackjack_env.errors import InputError
from blackjack_env.rules import Rules

__version__ = "0.2.0"

__all__ = [
    "BlackjackVecEnv",
    "ExactScoreCallback",
    "InputError",
    "Policy",
    "Recorder",
    "Rules",
    "Simulation",
    "__version__",
    "as_policy",
    "collect_episodes",
    "diagnose",
    "expected_return",
    "gradient_error",
    "learning_curves",
    "per_observation",
    "policy_gradient",
    "read_curve",
    "shoe_regret",
    "simulate",
    "solve",
    "strategy_chart",
    "text_agent",
    "value_error",
    "watch",
    "with_memory",
]

# These names are imported on first use (PEP 562), so that the import stays quick.
_LAZY_MODULES = {
    "BlackjackVecEnv": "sb3.vec_env",
    "ExactScoreCallback": "sb3.scoring",
    "Policy": "policies",
    "Recorder": "runs.recorder",
    "Simulation": "simulation",
    "as_policy": "sb3.scoring",
    "collect_episodes": "episodes",
    "diagnose": "diagnosis.diagnosing",
    "expected_return": "solver",
    "gradient_error": "diagnosis.gradient",
    "learning_curves": "runs.learning_curves",
    "per_observation": "policies",
    "policy_gradient": "diagnosis.gradient",
    "read_curve": "runs.curve",
    "shoe_regret": "regret",
    "simulate": "simulation",
    "solve": "solver",
    "strategy_chart": "charts.strategy",
    "text_agent": "llm",
    "value_error": "diagnosis.value_error",
    "watch": "diagnosis.watching",
    "with_memory": "policies",
}

if TYPE_CHECKING:
    from blackjack_env.charts.strategy import strategy_chart
    from blackjack_env.diagnosis.diagnosing import diagnose
    from blackjack_env.diagnosis.gradient import gradient_error, policy_gradient
    from blackjack_env.diagnosis.value_error import value_error
    from blackjack_env.diagnosis.watching import watch
    from blackjack_env.episodes import collect_episodes
    from blackjack_env.llm import text_agent
    from blackjack_env.policies import Policy, per_observation, with_memory
    from blackjack_env.regret import shoe_regret
    from blackjack_env.runs.curve import read_curve
    from blackjack_env.runs.learning_curves import learning_curves
    from blackjack_env.runs.recorder import Recorder
    from blackjack_env.sb3.scoring import ExactScoreCallback, as_policy
    from blackjack_env.sb3.vec_env import BlackjackVecEnv
    from blackjack_env.simulation import Simulation, simulate
    from blackjack_env.solver import expected_return, solve
else:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY_MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_LAZY_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


register_envs()
