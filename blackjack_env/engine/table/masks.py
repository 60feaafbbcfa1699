"""Works out from an observation which actions are legal."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blackjack_env.engine.compiled_rules import compile_rules
from blackjack_env.engine.players import has_room
from blackjack_env.layout import BET, PLAY, Seat, layout_of
from blackjack_env.rules import Rules

_SHOWN_MOVES = ("can_twist", "can_double", "pair", "can_surrender")  # actions 1 to 4


def masks_of(rules: Rules, observations: ArrayLike, seat: Seat = "player") -> NDArray[np.bool_]:
    """Return which actions are legal, for one integer observation or for each of a batch."""
    layout = layout_of(rules, seat)
    field = partial(layout.column, np.asarray(observations))
    total, cards, question = field("hand_value"), field("twist_count") + 2, field("question")
    bets: ArrayLike = len(rules.bet_sizes)
    if rules.goal:
        bets = np.searchsorted(rules.bet_sizes, field("chips"), side="right")
    answers = np.select([question == BET, question != PLAY], [bets, 2], 1)
    masks = np.arange(layout.actions) < answers[..., None]
    if rules.has_casino_moves:
        for action, name in enumerate(_SHOWN_MOVES[: layout.actions - 1], 1):
            masks[..., action] |= field(name) > 0
    else:
        may_twist = has_room(compile_rules(rules)[0], total, cards, (total == 21) & (cards == 2))
        masks[..., 1] |= (question == PLAY) & (may_twist | (seat == "dealer"))
    return masks
