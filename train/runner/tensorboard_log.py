"""What a run shows in TensorBoard. It is written without torch, which not every learner needs."""

import time
from io import BytesIO
from typing import TYPE_CHECKING

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.custom_scalar import layout_pb2, metadata
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.event_file_writer import EventFileWriter
from tensorboard.util.tensor_util import make_tensor_proto

from agents.runs.curve import Point
from agents.runs.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Curves that share a chart in the Custom Scalars tab.
_CHARTS = {
    "Exact return and the optimum": "exact/(expected|optimal)_return",
    "Wins, draws and losses": "simulated/(win|draw|loss)_rate",
}


class Board:
    def __init__(self, run: Run) -> None:
        self._writer = EventFileWriter(str(run.folder.resolve()))
        self._add(_hyperparameters(run))
        self._add(_shared_charts())

    def add_point(self, point: Point) -> None:
        values = [Summary.Value(tag=tag, simple_value=point[tag]) for tag in point if tag != "step"]
        self._add(Summary(value=values), int(point["step"]))

    def add_strategy(self, figure: "Figure", step: int) -> None:
        picture = BytesIO()
        figure.savefig(picture, format="png")
        width, height = map(int, figure.bbox.size)
        image = Summary.Image(width=width, height=height, encoded_image_string=picture.getvalue())
        self._add(Summary(value=[Summary.Value(tag="strategy/chart", image=image)]), step)

    def close(self) -> None:
        self._writer.close()

    def _add(self, summary: Summary, step: int = 0) -> None:
        self._writer.add_event(Event(wall_time=time.time(), step=step, summary=summary))
        self._writer.flush()


def _hyperparameters(run: Run) -> Summary:
    config = run.config
    chosen = config.model_dump(include={"algorithm", "seat", "seed", "steps"}) | config.settings
    chosen |= {"rules": str(config.rules), "rival": config.rival or "scripted"}
    return hparams_pb(chosen, trial_id=str(run.folder))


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
