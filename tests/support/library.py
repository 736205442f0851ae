"""Compares the library's frames with what the commands print."""

import pandas as pd

from driveload.core.columns import columns_of


def cells(frame):
    """By column, with None for whatever is missing."""
    return {name: [None if pd.isna(cell) else cell for cell in column.tolist()] for name, column in frame.items()}


def assert_has_states(frame, states):
    assert any(state["workload"]["p_high"] is not None for state in states)
    assert cells(frame) == columns_of(states)
