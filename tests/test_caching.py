from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from linmod.caching import cached_property


class Meeting:
    def __init__(self, barrier):
        self.barrier = barrier

    @cached_property
    def turn(self):
        return self.barrier.wait(timeout=10)


def test_two_objects_work_out_a_property_at_the_same_time_and_keep_it():
    barrier = Barrier(2)
    meetings = [Meeting(barrier), Meeting(barrier)]
    with ThreadPoolExecutor(2) as pool:
        turns = list(pool.map(lambda meeting: meeting.turn, meetings))
    assert sorted(turns) == [0, 1]
    assert [meeting.turn for meeting in meetings] == turns
