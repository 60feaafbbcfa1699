"""Runs the Python blocks of a Markdown page, with long simulations and training cut short.

An expression's comment is checked: each decimal in it, and a whole number that stands first, must
be in the value to the digits shown. A comment that starts with "about" is left alone.

A run that a block names as `runs/ALGORITHM-RULES-SEED` is trained for a moment first. A block's
first line may hold it back:

    # Needs torchrl.    runs only where that package is installed
    # Takes minutes.    only its imports are run
"""

import ast
import re
import runpy
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from textwrap import dedent, indent

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm

import blackjack_env
from train.__main__ import main as train

MAX_ROUNDS = 10_000
MAX_STEPS = 1  # a model still gathers one whole rollout, and learns from it
PPO_RUN = Path(__file__).parent / "samples" / "ppo-twist"
BLOCK = re.compile(r"(?<=```python\n)( *)(.*?)(?=^ *```$)", re.DOTALL | re.MULTILINE)
RUN_FOLDER = re.compile(r"runs/([a-z2]+)-([a-z-]+)-(\d+)\b")
CLAIM = re.compile(r"([-+]?\d+\.(\d+)|^[-+]?\d+(?=$|[,:;]))( million)?")
NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?")


# The names that moved since the release, read from the upgrade steps so that those are tested too.
CHANGELOG = (Path(__file__).parents[2] / "CHANGELOG.md").read_text(encoding="utf-8")
MOVED = {
    (module, name): "blackjack_env" if new_module == "bj" else new_module
    for module, name, new_module in re.findall(
        r"^\| `([\w.]+)\.(\w+)` \| `([\w.]+)\.\2` \|$", CHANGELOG, re.MULTILINE
    )
}


def upgraded(text):
    """The text of a released page, with each import changed as the upgrade steps say."""

    def imports(line):
        module, names = line[1], line[2].split(", ")
        return "; ".join(f"from {MOVED.get((module, it), module)} import {it}" for it in names)

    return re.sub(r"from ([\w.]+) import ([\w, ]+)$", imports, text, flags=re.MULTILINE)


def runnable(block):
    """What is to be run of a block, in as many lines."""
    code, kept = dedent(block[0]), ""
    needs = re.match(r"# Needs (\w+)", code)
    if needs and not find_spec(needs[1]):
        ast.parse(code)
    elif code.startswith("# Takes minutes"):
        imports = [n for n in ast.parse(code).body if isinstance(n, ast.Import | ast.ImportFrom)]
        kept = "; ".join(map(ast.unparse, imports))
    else:
        return block[0]
    return indent(kept, block[1]) + "\n" * code.count("\n")


def code_of(text):
    """The page's Python blocks as one script, in which each line keeps its number."""
    lines, fence = [], None
    for line in text.splitlines():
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


def run_page(text, monkeypatch):
    """Runs the page as a script in the working folder, beside the run that the docs train first."""
    code = code_of(BLOCK.sub(runnable, text))
    shutil.copytree(PPO_RUN, "runs/ppo-twist-0")
    for algorithm, rules, seed in sorted(set(RUN_FOLDER.findall(code)) - {("ppo", "twist", "0")}):
        train([algorithm, "--rules", rules, "--seed", seed, "--steps", "2000"])
    simulate, setup_learn = blackjack_env.simulate, BaseAlgorithm._setup_learn

    def short_simulation(rules, policy, rounds=10**6, *arguments, **keywords):
        # A module that is first imported by the page keeps this function, and must not be capped.
        if sys._getframe(1).f_globals["__name__"] == "__main__":
            rounds = min(rounds, MAX_ROUNDS)
        return simulate(rules, policy, rounds, *arguments, **keywords)

    def short_training(model, steps, *arguments, **keywords):
        model.n_epochs = 1
        return setup_learn(model, min(steps, MAX_STEPS), *arguments, **keywords)

    script = Path("page.py").resolve()
    script.write_text(with_checks(code), encoding="utf-8")
    monkeypatch.setattr(BaseAlgorithm, "_setup_learn", short_training)
    monkeypatch.setattr(sys, "argv", [str(script)])
    monkeypatch.setattr(blackjack_env, "simulate", short_simulation)
    checks = {"check_comment": check_comment, "print_and_keep": print_and_keep}
    return runpy.run_path(str(script), checks, "__main__")
