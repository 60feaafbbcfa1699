"""The terminal game. It asks, tells and keeps score; the engine plays."""
