"""Player against dealer, both deciding: the equilibrium, and how far a policy is from it."""
