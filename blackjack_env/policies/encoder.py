from blackjack_env.interface import Interface as Encoder
from blackjack_env.interface import keys_of

__all__ = ["Encoder", "keys_of"]
