"""A run's TensorBoard log. It is written without torch, which not every learner needs."""

import json
import os
import time
from io import BytesIO
from typing import Any

from PIL import Image
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.custom_scalar import layout_pb2, metadata
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto

from blackjack_env.files import naming
from blackjack_env.runs.curve import Point
from blackjack_env.runs.run import Run, RunConfig
from blackjack_env.runs.settings import flattened

# Curves that share a chart in the Custom Scalars tab.
_CHARTS = {
    "Exact return and the optimum": "exact/(expected|optimal)_return",
    "Regret, greedy and sampling": "exact/(sampling_)?regret",
    "Regret on a shoe": "shoe/(bet_|play_)?regret$",
    "Wins, draws and losses": "simulated/(win|draw|loss)_rate",
}


class EventFile:
    """Writes a run's metrics and charts to a file that TensorBoard reads.

    A new file is made each time that the run starts or resumes. TensorBoard's own writer is not
    used: it writes in a thread, so a full disk would end in a traceback.
    """

    def __init__(self, run: Run) -> None:
        # TensorBoard reads a folder's files in the order of their names.
        started = f"{time.time():.6f}"
        self._path = run.folder.absolute() / f"events.out.tfevents.{started}.{os.getpid()}"
        self._config = run.config

    def add_point(self, point: Point) -> None:
        step = int(point["step"])
        # The run's length is logged as a metric, as HParams shows only a setting's first value.
        metrics = point | {"time/total_timesteps": step}
        del metrics["step"]
        self._add([Summary.Value(tag=tag, simple_value=metrics[tag]) for tag in metrics], step)

    def add_chart(self, png: bytes, step: int) -> None:
        width, height = Image.open(BytesIO(png)).size
        image = Summary.Image(width=width, height=height, encoded_image_string=png)
        self._add([Summary.Value(tag="strategy/chart", image=image)], step)

    def _add(self, values: list[Any], step: int) -> None:
        events = [] if self._path.exists() else self._opening_events()
        events.append(Event(step=step, summary=Summary(value=values)))
        with naming(self._path), self._path.open("ab") as file:
            for event in events:
                event.wall_time = time.time()
                RecordWriter(file).write(event.SerializeToString())

    def _opening_events(self) -> list[Any]:
        summaries = _hyperparameters(self._config), _shared_charts()
        return [Event(file_version="brain.Event:2"), *(Event(summary=each) for each in summaries)]


def _hyperparameters(config: RunConfig) -> Summary:
    settings = {
        name: value if isinstance(value, bool | int | float | str) else json.dumps(value)
        for name, value in flattened(config.settings).items()
    }
    game = config.model_dump(include={"algorithm", "seat", "seed"})
    game |= {"rules": str(config.rules), "rival": config.rival or "scripted"}
    # With no id, a run gets a row of its own, labelled with its folder wherever that is moved.
    return hparams_pb(settings | game, trial_id="")


def _shared_charts() -> Summary:
    charts = [
        layout_pb2.Chart(title=title, multiline=layout_pb2.MultilineChartContent(tag=[tags]))
        for title, tags in _CHARTS.items()
    ]
    layout = layout_pb2.Layout(category=[layout_pb2.Category(title="Blackjack", chart=charts)])
    value = Summary.Value(
        tag=metadata.CONFIG_SUMMARY_TAG,
        metadata=metadata.create_summary_metadata(),
        tensor=make_tensor_proto(layout.SerializeToString()),
    )
    return Summary(value=[value])
