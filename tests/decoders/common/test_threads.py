import threading

import pytest

from decoders.common.stopping import may_stop, stopped_by
from decoders.common.threads import spread


def test_outcomes_keep_their_order_and_work_may_spread_again():
    rows = spread(lambda row: spread(lambda column: (row, column), range(20), 3), range(20), 4)
    assert rows == [[(row, column) for column in range(20)] for row in range(20)]


def test_another_thread_can_be_stopped_and_its_error_reaches_the_caller():
    caller, both = threading.current_thread(), threading.Barrier(2, timeout=60)

    def stop_the_other():
        if threading.current_thread() is not caller:
            raise InterruptedError

    def work(_):
        both.wait()
        may_stop()

    with stopped_by(stop_the_other), pytest.raises(InterruptedError):
        spread(work, range(2), 2)
