"""The linear program whose solution is the player's best plan, and whose dual is the dealer's."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from blackjack_env.arrays import Floats
from blackjack_env.errors import InputError
from blackjack_env.layout import Seat
from blackjack_env.solver.minimax.sequence_form import SequenceForm

_OPTIONS = {
    "primal_feasibility_tolerance": 1e-10,  # the tightest that HiGHS takes
    "dual_feasibility_tolerance": 1e-10,
    "maxiter": 100_000,
}


def best_plans(game: SequenceForm) -> dict[Seat, Floats]:
    """Maximise what the player keeps, where no move of the dealer's leaves him any less.

    The variables are the player's plan, then the value of each of the dealer's rows. Values are
    given the row, not weighted by it, as HiGHS would drop the small numbers of a rare hand.
    """
    player, dealer, payoffs = game
    rows, sequences = player.constraints.shape
    values = len(dealer.weights)
    scale = 1 / np.repeat(dealer.weights, 2)[1:]
    replies = sparse.hstack([-payoffs.T, dealer.constraints.T * dealer.weights]) * scale[:, None]
    solved = linprog(
        -np.eye(1, sequences + values, sequences)[0],
        A_ub=replies,
        b_ub=np.zeros(len(scale)),
        A_eq=sparse.hstack([player.constraints, sparse.csr_array((rows, values))]),
        b_eq=np.eye(1, rows)[0],
        bounds=[(0, None if legal else 0) for legal in player.legal] + [(None, None)] * values,
        method="highs-ds",
        options=_OPTIONS,
    )
    if not solved.success:
        raise InputError(f"HiGHS found no equilibrium for these rules. {solved.message}")
    return {"player": solved.x[:sequences], "dealer": -solved.ineqlin.marginals * scale}
