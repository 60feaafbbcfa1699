"""Policies that you write down yourself, rather than train."""
