"""Trained tables and networks as policies, and their files."""
