"""The shells over the engine: Gymnasium, PettingZoo, and a table driven from Python."""
