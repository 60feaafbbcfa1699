"""Runs the Python blocks of a Markdown page, with long simulations and training cut short."""

import re
import runpy
import shutil
import sys
from pathlib import Path

from stable_baselines3.common.base_class import BaseAlgorithm

import blackjack_env

MAX_ROUNDS = 10_000
MAX_STEPS = 1  # a model still gathers one whole rollout, and learns from it
PPO_RUN = Path(__file__).parent / "samples" / "ppo-twist"


def code_of(page):
    """The page's Python blocks as one script, in which each line keeps its number."""
    lines, fence = [], None
    for line in page.read_text(encoding="utf-8").splitlines():
        if found := re.fullmatch(r"( *)```(\w*)", line):
            fence = found if found[2] == "python" else None
        lines.append(line.removeprefix(fence[1]) if fence and not found else "")
    return "\n".join(lines)


def run_page(page, monkeypatch):
    """Runs the page as a script in the working folder, beside the run that the docs train first."""
    shutil.copytree(PPO_RUN, "runs/ppo-twist-0")
    simulate, setup_learn = blackjack_env.simulate, BaseAlgorithm._setup_learn

    def short_simulation(rules, policy, rounds=10**6, *arguments, **keywords):
        # A module that is first imported by the page keeps this function, and must not be capped.
        if sys._getframe(1).f_globals["__name__"] == "__main__":
            rounds = min(rounds, MAX_ROUNDS)
        return simulate(rules, policy, rounds, *arguments, **keywords)

    def short_training(model, steps, *arguments, **keywords):
        model.n_epochs = 1
        return setup_learn(model, min(steps, MAX_STEPS), *arguments, **keywords)

    script = Path(f"{page.stem}_page.py").resolve()
    script.write_text(code_of(page), encoding="utf-8")
    monkeypatch.setattr(BaseAlgorithm, "_setup_learn", short_training)
    monkeypatch.setattr(sys, "argv", [str(script)])
    monkeypatch.setattr(blackjack_env, "simulate", short_simulation)
    return runpy.run_path(str(script), run_name="__main__")
