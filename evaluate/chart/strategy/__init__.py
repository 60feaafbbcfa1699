"""A policy beside best play, as text, a picture or a chart file."""
