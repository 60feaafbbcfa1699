"""The game in words, for the terminal game and for `encoding="text"`."""
