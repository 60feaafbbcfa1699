"""The rules of a round, written as a tree of states: the solver's own game logic."""
