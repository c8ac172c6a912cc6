"""Logs and sources are parsed on several threads at once."""

import ast
import gc
import threading

import pytest

from coimport.support.syntax import parse_literal, parse_python


@pytest.mark.parametrize("parse", [parse_literal, parse_python])
def test_a_library_that_parses_on_another_thread_breaks_no_parse(parse):
    def give_another_thread_a_turn(_phase, _details):  # as a finalizer does when it closes a file
        thread = threading.Thread(target=ast.parse, args=["1"])
        thread.start()
        thread.join()

    gc.callbacks.append(give_another_thread_a_turn)
    try:
        assert parse(repr([[number] for number in range(3000)]))
    finally:
        gc.callbacks.remove(give_another_thread_a_turn)
    assert gc.isenabled()
