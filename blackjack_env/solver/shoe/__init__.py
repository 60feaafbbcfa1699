"""Exact values for the cards left in a lasting shoe."""
