"""Peer profiles: what to install, import and exercise, and the contracts to hold a peer to."""
