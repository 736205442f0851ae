import numpy as np
from numpy.typing import NDArray

CERTAIN: int  # a probability of one
EVIDENCE_PER_BIT: int  # the evidence that doubles the odds

def levels(
    p_high: NDArray[np.float64], low_below: NDArray[np.float64], high_from: NDArray[np.float64], spell: int
) -> NDArray[np.bool_]:
    """Whether the level is high at each step, each with its own thresholds. The calm `spell` is in steps."""

def forward(evidence: NDArray[np.int64], rise: int, fall: int) -> NDArray[np.int32]:
    """The probability of high after each step, starting from where the chain settles."""

def forward_steered(
    evidence: NDArray[np.int64], rows: NDArray[np.int64], transitions: NDArray[np.int64], steps: int
) -> NDArray[np.int32]:
    """The probability of high after the first step of each stretch, starting from where the first row settles.

    A stretch is so many `steps` with one evidence, and with the chances of rising and falling in its row.
    """
