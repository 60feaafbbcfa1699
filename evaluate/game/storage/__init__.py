"""The score file: writing rounds to it, and scoring a person from it."""
