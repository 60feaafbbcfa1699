"""One table of the engine, used from Python: playing at it, and showing what lies on it."""
