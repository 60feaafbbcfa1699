"""Exact answers: best play, what each action is worth, and the return of any policy.

The solver is a second opinion on the engine. It reads the same `Rules`, but shares no game logic.
It works on the graph of a round that `game_graph` builds.

- `solution.py`: `solve` and `expected_return`. Start here.
- `assessment.py`, `distribution.py`: one policy's regret and values, and the spread of its
  winnings.
- `decision_process.py`: policy evaluation and policy iteration, for one round.
- `goal.py`: the same for a game that is played to a goal.
- `observation_rows.py`: results by observation, in the form that an env shows it.
- `transitions.py`: `P`, the transition table.
- `two_players.py`, `sequence_form.py`: the equilibrium when the dealer is an agent too.
- `shoe_values.py`, `counting.py`: values for the cards left in a lasting shoe, and the perfect card
  counter.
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
