"""Shows results to people, as text tables, progress bars and saved pictures."""
