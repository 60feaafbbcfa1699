"""Stable-Baselines3 models as policies. Importing this lets a bare model stand for one."""

from stable_baselines3.common.base_class import BaseAlgorithm

from agents.sb3.files import load_bare_model, load_network
from agents.sb3.models import as_policy, policy_of
from blackjack_env.policies import register_form

register_form(BaseAlgorithm, policy_of)

__all__ = ["as_policy", "load_bare_model", "load_network"]
