"""What is shown to people: text tables, progress bars and saved pictures."""
