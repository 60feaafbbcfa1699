"""A generator whose state holds a table's card streams, so that restoring it replays the cards."""

from typing import Any

import numpy as np

from blackjack_env.engine.records import table_seeds

_PLAIN_STATE: Any = np.random.PCG64.state


class PCG64(np.random.PCG64):
    """It keeps NumPy's name, which is part of the state. Drawing from it changes no card."""

    card_streams: tuple[int, ...] | None = None

    @property  # type: ignore[override]
    def state(self) -> dict[str, Any]:
        return _PLAIN_STATE.__get__(self) | {"card_streams": self.card_streams}

    @state.setter
    def state(self, state: dict[str, Any]) -> None:
        _PLAIN_STATE.__set__(self, state)
        self.card_streams = state.get("card_streams")


def replayable(generator: np.random.Generator) -> np.random.Generator:
    """The generator itself if it has card streams; else one that goes on from it, with new ones."""
    bits = generator.bit_generator
    if getattr(bits, "card_streams", None):
        return generator
    seed = int(table_seeds(generator, 1)[0])
    if not isinstance(bits, PCG64):
        state, bits = bits.state, PCG64(seed)
        if state["bit_generator"] == "PCG64":
            bits.state = dict(state)
        generator = np.random.Generator(bits)
    bits.card_streams = (seed, seed)
    return generator
