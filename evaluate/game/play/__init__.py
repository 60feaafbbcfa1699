"""A round, who takes part in it, their money, and the value of each action."""
