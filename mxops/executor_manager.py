"""Sharing a batch among devices, under the path that old scripts import it from."""

from mxops.module._sharding import _load_data, _load_general, _load_label, _split_input_slice

__all__ = ["_load_data", "_load_general", "_load_label", "_split_input_slice"]
