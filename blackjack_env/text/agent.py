"""`text_agent`: a language model as a policy."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from blackjack_env.errors import InputError
from blackjack_env.matchup import MatchupLike, as_matchup
from blackjack_env.policies.text import TextAgent


def text_agent(function: Callable[..., Any], rules: MatchupLike) -> TextAgent:
    """A policy from `function(text)`, which reads what `encoding="text"` shows and names a move.

    It is asked once for each observation, with progress shown, and its `replies` are kept.
    """
    matchup = as_matchup(rules)
    if matchup.encoding != "text":
        matchup = replace(matchup.native, encoding="text")
    agent = matchup.adapt(function)
    if not isinstance(agent, TextAgent):
        raise InputError("text_agent takes a function from the text to the name of a move.")
    agent.repeatable = True
    return agent
