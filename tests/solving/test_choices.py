"""Finding the row of a listed choice."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from factored_mse._solving.choices import Choices


@pytest.mark.parametrize(("actions", "share_allowed"), [(6, 0.3), (60, 0.9), (6, 1)])
def test_each_cell_finds_the_rows_of_its_actions(actions, share_allowed):
    random, cells = np.random.default_rng(0), 50
    action, cell = (x.astype(np.int32) for x in np.nonzero(random.random((actions, cells)) < share_allowed))
    listed_as = np.arange(actions + (share_allowed < 1), dtype=np.int32) % actions  # the extra one copies the first
    choices = Choices(cell, action, np.zeros(len(cell)), csr_array((len(cell), cells)), listed_as)
    row_of = {pair: row for row, pair in enumerate(zip(cell, action, strict=True))}
    wanted = random.integers(len(listed_as), size=(cells, 3), dtype=np.uint8)
    expected = [[row_of.get((c, listed_as[a]), -1) for a in own] for c, own in enumerate(wanted)]
    assert choices.taken(wanted).tolist() == expected
