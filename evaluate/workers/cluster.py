"""Where work runs: on this machine's cores, or on a Dask cluster that may not share its disk."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib.metadata import packages_distributions
from types import ModuleType
from typing import Any, TypeVar

import cloudpickle

from blackjack_env import InputError
from blackjack_env.compiled.threads import MAX_THREADS, available_cores
from blackjack_env.errors import require_extra, whole_number
from blackjack_env.runs.fingerprints import OUR_PACKAGES

Result = TypeVar("Result")

SECONDS_TO_CONNECT = 3
_ADDRESS = re.compile(r"((tcp|tls)://)?([\w.-]+|\[[\da-f:]+\]):\d{1,5}")


def worker_count(asked: int | None) -> int:
    """The number asked for, or else the cores that this process is allowed to use."""
    return available_cores() if asked is None else whole_number("--workers", asked, 1, MAX_THREADS)


class Cluster:
    """Dask starts a task again elsewhere if its worker dies, so every task must be repeatable."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self.threads: int = sum(client.nthreads().values())

    def send(self, thing: object) -> Any:
        """Uploads once what many tasks need. They receive bytes for `pickle.loads`."""
        pickled = pickled_with_code(thing)
        # A task's result outlives its worker, as Dask can make it again. Scattered data does not.
        return self._client.submit(bytes, pickled, pure=False)

    def run(
        self, function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]]
    ) -> Iterator[tuple[int, Result]]:
        """Calls the function on each task's arguments. Yields its number and result when done."""
        from distributed import as_completed

        numbers = {
            self._client.submit(function, *task, pure=False): number
            for number, task in enumerate(tasks)
        }
        for future in as_completed(numbers, loop=self._client.loop):
            yield numbers.pop(future), future.result()


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    # Given no proper address, Dask would start a cluster of its own or look for one.
    if not _ADDRESS.fullmatch(tidy := address.strip().lower()):
        raise InputError(
            f"--scheduler takes an address like tcp://127.0.0.1:8786, not {address!r}."
        )
    require_extra("dask", "distributed")
    from distributed import Client, KilledWorker

    try:
        client = Client(tidy, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, TypeError, OverflowError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). "
            "Start one with `dask scheduler --host 127.0.0.1 --dashboard-address 127.0.0.1:0`, "
            "or drop --scheduler to work on this machine."
        ) from None
    with client:
        cluster = Cluster(client)
        if not cluster.threads:
            print(f"{address} has no workers yet. Waiting for one.", file=sys.stderr)
        try:
            yield cluster
        except KilledWorker:
            raise InputError("One task killed several workers in turn. See their logs.") from None
        except CancelledError:
            raise InputError(
                f"The scheduler at {address} was lost. Run the command again."
            ) from None


def pickled_with_code(thing: object) -> bytes:
    """For a process that cannot import the user's own modules."""
    with ExitStack() as stack:
        for module in _uninstalled_modules():
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return cloudpickle.dumps(thing)
        except Exception as error:
            raise InputError(f"It cannot be sent to a worker: {error}.") from error


def _uninstalled_modules() -> list[ModuleType]:
    return [
        module
        for name, module in sys.modules.copy().items()
        if name.partition(".")[0] not in _installed()
        and isinstance(module, ModuleType)
        and module.__name__ == name
    ]


@cache
def _installed() -> set[str]:
    return {*packages_distributions(), *sys.stdlib_module_names, *OUR_PACKAGES}
