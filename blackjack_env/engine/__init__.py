"""The compiled engine: the only code that plays a round. Every env, and `simulate`, calls it.

The rules of the game:

- `rounds.py`: the course of a round, from the bet to the settlement. Start here.
- `players.py`, `dealer.py`: the players' legal moves, and the dealer's script.
- `payout.py`: who wins and how much, including what a natural is paid.
- `shoe.py`, `hands.py`: drawing cards, and adding up a hand.
- `observing.py`: what each seat sees.

The machinery around them:

- `records.py`, `compiled_rules.py`: a table's state, and the rules, as NumPy records.
- `episodes.py`: one table from a learner's point of view, with its reward.
- `starts.py`: stacked cards, and starting from a chosen observation.
- `queues.py`, `batches.py`, `tallying.py`: many tables at once, for the vector env and `simulate`.
- `table/`: one table driven from Python, for the terminal game and PettingZoo.

A *table* here is always a card table: a shoe, a dealer and up to seven seats.
"""
