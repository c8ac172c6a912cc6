"""Failures that are let off, and that must not hide a fault of the release's."""

from escapes.release import Release


def peer_crashes_at_exit(release: Release) -> None:
    release.peers[0].put_module("peer_a._native", "segfault_at_unload()")


def waived_module(release: Release) -> None:
    release.wheel.put_module("ours._known", "segfault_at_unload()")
    rules = ("fails-alone", "crash-at-exit")
    release.config["waivers"] = [{"rule": rule, "culprit": "_known.*", "reason": "known"} for rule in rules]


COVERS = [peer_crashes_at_exit, waived_module]
