"""Runs the Python blocks of a Markdown page, with long simulations and training cut short.

An expression's comment is checked: each decimal in it, and a whole number that stands first, must
be in the value to the digits shown. A comment that starts with "about" is left alone.
"""

import ast
import re
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm

import blackjack_env

MAX_ROUNDS = 10_000
MAX_STEPS = 1  # a model still gathers one whole rollout, and learns from it
PPO_RUN = Path(__file__).parent / "samples" / "ppo-twist"
CLAIM = re.compile(r"([-+]?\d+\.(\d+)|^[-+]?\d+(?=$|[,:;]))( million)?")
NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?")


def code_of(page):
    """The page's Python blocks as one script, in which each line keeps its number."""
    lines, fence = [], None
    for line in page.read_text(encoding="utf-8").splitlines():
        if found := re.fullmatch(r"( *)```(\w*)", line):
            fence = found if found[2] == "python" else None
        lines.append(line.removeprefix(fence[1]) if fence and not found else "")
    return "\n".join(lines)


def with_checks(code):
    """The script, with each commented expression, or what it prints, passed to `check_comment`."""
    lines = code.encode().split(b"\n")  # the parser counts columns in bytes
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Expr):
            first, last = node.lineno - 1, node.end_lineno - 1
            comment = lines[last][node.end_col_offset :].decode().strip("# ").replace("\u2212", "-")
            if CLAIM.search(comment) and not comment.startswith("about"):
                lines[last] = lines[last][: node.end_col_offset] + b")"
                indent, rest = lines[first][: node.col_offset], lines[first][node.col_offset :]
                rest = re.sub(rb"^print\(", b"print_and_keep(", rest)
                lines[first] = indent + f"check_comment({comment!r}, ".encode() + rest
    return b"\n".join(lines).decode()


def print_and_keep(*values, **keywords):
    print(*values, **keywords)
    return values


def check_comment(comment, *values):
    with np.printoptions(precision=17, legacy="1.25"):
        shown = " ".join(f"{value} {value!r}" for value in values)
    numbers = np.array(NUMBER.findall(shown), float)
    for claim, decimals, million in CLAIM.findall(comment):
        errors = abs(numbers / (1e6 if million else 1) - float(claim))
        allowed = 10.0 ** -len(decimals) if decimals else 1e-7
        assert (errors <= allowed).any(), f"The comment says {claim}, but the value is {values}"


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
    script.write_text(with_checks(code_of(page)), encoding="utf-8")
    monkeypatch.setattr(BaseAlgorithm, "_setup_learn", short_training)
    monkeypatch.setattr(sys, "argv", [str(script)])
    monkeypatch.setattr(blackjack_env, "simulate", short_simulation)
    checks = {"check_comment": check_comment, "print_and_keep": print_and_keep}
    return runpy.run_path(str(script), checks, "__main__")
