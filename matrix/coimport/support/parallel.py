"""Runs work that waits on children side by side."""

import os
import sysconfig
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from coimport.support import process_tree

T = TypeVar("T")
R = TypeVar("R")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(function: Callable[[T], R], items: Iterable[T], jobs: int | None = None) -> list[R]:
    """Results in order. On Ctrl-C, nothing more starts and the running children are killed."""
    sysconfig.get_config_vars()  # before Python 3.12, a second thread can see this table half filled
    with ThreadPoolExecutor(jobs or cores()) as pool:
        futures = []
        try:
            for item in items:
                futures.append(pool.submit(function, item))
            return [future.result() for future in futures]
        except BaseException as error:
            running = [future for future in futures if not future.cancel()]
            while not isinstance(error, Exception) and running:
                process_tree.kill_all()
                running = list(wait(running, timeout=0.05).not_done)
            raise
