"""Runs work on a Dask cluster, whose machines may not share this one's disk."""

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
from blackjack_env.errors import require_extra
from blackjack_env.runs.user_files import OUR_PACKAGES, is_users

Result = TypeVar("Result")

SECONDS_TO_CONNECT = 3
_ADDRESS = re.compile(r"((tcp|tls)://)?([\w.-]+|\[[\da-f:]+\]):\d{1,5}")


class Cluster:
    """A connection to a Dask cluster. Tasks must be safe to run twice, in case a worker dies."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self.threads: int = sum(client.nthreads().values())

    def send(self, thing: object) -> Any:
        """Upload an object that many tasks need, and return a handle to pass to them.

        A task that is given the handle receives the object as pickled bytes.
        """
        pickled = pickled_with_code(thing)
        # A task's result outlives its worker, as Dask can make it again. Scattered data does not.
        return self._client.submit(bytes, pickled, pure=False)

    def run(
        self, function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]]
    ) -> Iterator[tuple[int, Result]]:
        """Call `function(*task)` for each task, and yield `(task's index, result)` as each ends."""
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
        raise InputError(f"A scheduler has an address like tcp://127.0.0.1:8786, not {address!r}.")
    require_extra("dask", "distributed")
    from distributed import Client, KilledWorker

    try:
        client = Client(tidy, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, TypeError, OverflowError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). "
            "Start one with `dask scheduler --host 127.0.0.1 --dashboard-address 127.0.0.1:0`, "
            "or name no scheduler to work on this machine."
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
            raise InputError(f"The scheduler at {address} was lost. Try again.") from None


def pickled_with_code(thing: object) -> bytes:
    """Pickle an object with the user's modules, for a process that cannot import them."""
    with ExitStack() as stack:
        for module in _users_modules():
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return cloudpickle.dumps(thing)
        except Exception as error:
            raise InputError(f"It cannot be sent to a worker: {error}.") from error


def _users_modules() -> list[ModuleType]:
    return [
        module
        for name, module in sys.modules.copy().items()
        if isinstance(module, ModuleType)
        and module.__name__ == name
        and name.partition(".")[0] not in _installed()
        and is_users(vars(module).get("__file__") or __file__)
    ]


@cache
def _installed() -> set[str]:
    """Return the names of installed packages, except names that a user's module may also have."""
    return {*packages_distributions(), *sys.stdlib_module_names} - OUR_PACKAGES
