"""Exact answers: best play, what each action is worth, and the return of any policy.

This is a second opinion on the engine. It reads the same `Rules` and shares no game logic.
"""

from blackjack_env.solver.assessment import Assessment
from blackjack_env.solver.counting import betting_correlation, effects_of_removal
from blackjack_env.solver.shoe_values import perfect_action_values, perfect_return
from blackjack_env.solver.solution import Solution, expected_return, solve
from blackjack_env.solver.two_players import Equilibrium, equilibrium, exploitability

__all__ = [
    "Assessment",
    "Equilibrium",
    "Solution",
    "betting_correlation",
    "effects_of_removal",
    "equilibrium",
    "expected_return",
    "exploitability",
    "perfect_action_values",
    "perfect_return",
    "solve",
]
