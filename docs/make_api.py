"""Writes docs/api.md from the docstrings of the public names: `python docs/make_api.py`."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import griffe

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "api.md"

# The public names, by section and then by module. The name after a dot is a method.
PUBLIC = {
    "Rules and envs": {
        "blackjack_env": "Rules Rules.preset Rules.replace InputError",
        "blackjack_env.env": "BlackjackEnv",
        "blackjack_env.vector": "BlackjackVectorEnv",
        "blackjack_env.aec": "BlackjackAECEnv",
        "blackjack_env.jax": "make",
        "blackjack_env.layout": "layout_of",
        "blackjack_env.spaces": "one_hot",
    },
    "Policies": {
        "blackjack_env": "Policy per_observation with_memory text_agent",
        "agents.loading": "load_policy",
    },
    "Scoring": {
        "blackjack_env": "solve expected_return simulate collect_episodes strategy_chart",
        "evaluate.leaderboard": "leaderboard",
        "evaluate.game.record": "human_estimate",
    },
    "Testing a learner": {
        "blackjack_env": "watch diagnose value_error policy_gradient gradient_error"
    },
    "Training": {
        "blackjack_env": "Recorder Recorder.record Recorder.close read_curve learning_curves",
        "train.runner": "train",
    },
    "Stable-Baselines3": {"blackjack_env": "BlackjackVecEnv as_policy ExactScoreCallback"},
    "Counting cards": {
        "blackjack_env": "shoe_regret",
        "blackjack_env.solver": """perfect_return perfect_action_values effects_of_removal
            betting_correlation""",
        "agents.hi_lo": "HiLo",
        "agents.scripted.counter": "CardCounter",
        "evaluate.memory": "memory_benchmark",
    },
    "Two players": {"blackjack_env.solver": "equilibrium exploitability"},
    "Language models": {
        "blackjack_env.llm": "questions exact_reward",
        "blackjack_env.openenv": "create_app",
        "agents.llm.bounds": "regret_bounds",
    },
    "Commands of your own": {"evaluate.cli": "RuleFlags read_flags short_errors"},
}
# The classes that those return. Nobody makes one by hand, so they need no arguments or example.
RESULTS = {
    "blackjack_env.solver": "Solution Assessment Equilibrium",
    "blackjack_env": "Simulation",
    "blackjack_env.episodes": "Episodes",
    "blackjack_env.regret": "ShoeRegret",
    "blackjack_env.charts.strategy": "StrategyChart",
    "blackjack_env.diagnosis.report": "Report Check",
    "blackjack_env.diagnosis.gradient": "GradientComparison",
    "blackjack_env.diagnosis.value_error": "ValueComparison",
    "blackjack_env.runs.result": "RunResult",
    "evaluate.leaderboard": "Leaderboard",
    "train.runner": "Result",
}

INTRODUCTION = """\
# API

<!-- Made from the docstrings by docs/make_api.py. Edit those, and not this page. -->

This is the whole public interface, and anything else may change. `help(name)` and your editor show
the same text. The examples assume `import blackjack_env as bj`, `import gymnasium` and
`import numpy as np`. `bj.__version__` is the version that you have.

Wherever `rules` is asked for, give a preset's name, a TOML file, a `Rules`, an env or an env's id.
A `policy` may have [any form](scoring.md#forms), or be a built-in name such as `"optimal"`.

`blackjack_env.layout` also has two constants. `BET` is the value of the `question` field when a bet
is asked for, and `MAX_TRUE_COUNT` is added to the true count so that its field starts at 0.
"""


def names_in(modules: dict[str, str]) -> list[str]:
    return [f"{module}:{name}" for module, names in modules.items() for name in names.split()]


def definition(public_name: str) -> Any:
    """Return what the source says of `module:name`. Nothing is imported, so no extra is needed."""
    package, _, path = public_name.replace(":", ".").partition(".")
    found = _loader().modules_collection[package][path]
    return found.final_target if found.is_alias else found


def parameters_of(thing: Any) -> list[Any]:
    given = [] if thing.is_attribute else thing.parameters
    return [it for it in given if it.name not in ("self", "cls")]


def sections_of(thing: Any) -> list[Any]:
    return thing.docstring.parse("google", warnings=False) if thing.docstring else []


def page() -> str:
    groups = {title: names_in(modules) for title, modules in PUBLIC.items()}
    groups["Results"] = names_in(RESULTS)
    contents = ["| topic | names |", "|---|---|"]
    entries = []
    for title, names in groups.items():
        whole = [_title(name) for name in names if "." not in name.partition(":")[2]]
        links = (f"[`{it.rpartition('.')[2]}`](#{re.sub(r'[.]', '', it.lower())})" for it in whole)
        contents.append(f"| {title} | {', '.join(links)} |")
        entries.append(f"## {title}")
        for name in names:
            entries += _entry(name, is_result=title == "Results")
    return "\n\n".join([INTRODUCTION.rstrip(), "\n".join(contents), *entries]) + "\n"


@cache
def _loader() -> Any:
    loader = griffe.GriffeLoader(search_paths=[ROOT], allow_inspection=False)
    for package in ("blackjack_env", "agents", "evaluate", "train"):
        loader.load(package)
    return loader


def _title(public_name: str) -> str:
    return public_name.replace("blackjack_env:", "bj:").replace(":", ".")


def _entry(public_name: str, is_result: bool) -> Iterator[str]:
    thing = definition(public_name)
    yield f"### `{_title(public_name)}`"
    if parameters_of(thing) and not is_result:
        yield f"`{_signature(thing)}`"
    for section in sections_of(thing):
        match section.kind.value:
            case "text":
                yield section.value
            case "parameters" | "attributes":
                yield "\n".join(_bullet(it.name, it.description) for it in section.value)
            case "returns":
                yield "**Returns:** " + _one_line(" ".join(it.description for it in section.value))
            case "raises":
                yield from (
                    f"**Raises** `{it.annotation}`: {it.description}" for it in section.value
                )
            case "admonition":
                yield f"```pycon\n{section.value.description}\n```"
    if is_result and (members := list(_documented_members(thing))):
        yield "\n".join(members)


def _documented_members(result: Any) -> Iterator[str]:
    """Yield the first paragraph about each method and property that the class defines itself."""
    for name, member in result.members.items():
        if not name.startswith("_") and member.docstring:
            summary = member.docstring.value.partition("\n\n")[0]
            yield _bullet(_signature(member) if member.is_function else name, summary)


def _signature(thing: Any) -> str:
    shown: list[str] = []
    for it in parameters_of(thing):
        stars = {"variadic positional": "*", "variadic keyword": "**"}.get(it.kind.value, "")
        if it.kind.value == "keyword-only" and not any(each[0] == "*" for each in shown):
            shown.append("*")
        shown.append(stars + it.name + ("" if stars or it.default is None else f"={it.default}"))
    return f"{thing.name}({', '.join(shown)})"


def _bullet(name: str, description: str) -> str:
    return f"- `{name}`: {_one_line(description)}"


def _one_line(text: str) -> str:
    return " ".join(text.split())


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
