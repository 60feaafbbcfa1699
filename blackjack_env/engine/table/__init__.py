"""One table of the engine, from Python: stepping it, choosing its cards, and what it shows."""
