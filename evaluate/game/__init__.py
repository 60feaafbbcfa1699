"""The game: a state machine over the engine, with the terminal and the browser as its views."""
