"""All that the game prints and asks."""
