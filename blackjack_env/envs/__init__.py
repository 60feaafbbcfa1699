"""Stored Minari datasets name the env here by its path, so it stays where it is."""
