"""The commands' progress bar."""

from blackjack_env.progress import ShowProgress, progress_bar

__all__ = ["ShowProgress", "progress_bar"]
