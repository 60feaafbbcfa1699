"""Policies that are written down, and not learned."""
