"""A slice of the campaign in `benchmarks/campaign.py`: one round of each fault."""

import sys

import pytest

from support.campaign.faults import FAULTS
from support.campaign.round import play
from support.isolation import require


@pytest.mark.parametrize("fault", FAULTS)
def test_nothing_is_lost_and_the_next_run_completes(fault, tmp_path, programs):
    require(fault != "full_disk" or sys.platform == "linux", "unshare")

    assert play(fault, 1, tmp_path, programs) in ("struck", "named a lock", "too late")
