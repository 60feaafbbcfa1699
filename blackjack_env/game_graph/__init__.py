"""Every way that a round can go, as arrays of nodes and edges. The solver works on this.

The rules are written here a second time, so that the solver and the engine can check each other.

- `hands.py`: the rules for one hand: its total, its legal moves and what it wins.
- `scripted_round.py`: the states of a round against the scripted dealer.
- `dealer_odds.py`: every way in which the scripted dealer's hand can end.
- `duel.py`: the states of a round in which the dealer is an agent too.
- `graph.py`: those states as arrays, and the passes that carry values and probabilities along them.
- `finite_shoe.py`, `cards.py`: the compiled arithmetic for a shoe from which cards are removed.
- `observations.py`: what a seat observes at each node, and the list of all its observations.

Four terms are used throughout:

- A *state* is a position in the round, leaving out the cards that the dealer shows and the cards
  gone from the shoe.
- A *node* is a state together with the cards gone from the shoe.
- A *view* is what the dealer shows. It is an axis of most arrays.
- An *outcome* is the dealer's final hand.
"""
