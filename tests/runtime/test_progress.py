import pytest

from primetime.runtime import progress


def test_a_part_moves_its_step_by_its_share_as_it_goes_and_never_further():
    moves = []

    class Watched(progress.Silence):
        def advance(self, label, amount):
            moves.append(amount)

    with progress.shown_on(Watched()), progress.step("Fitting", 1):
        with progress.part(0.25):
            progress.advance(0.4)
        with progress.part(0.75):
            progress.advance(0.8)
            progress.advance(0.8)
    assert moves == pytest.approx([0.1, 0.15, 0.6, 0.15, 0])
