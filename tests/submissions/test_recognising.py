"""A list is recognised after a spreadsheet has saved it."""

import polars as pl
import pytest

from primetime.submissions.recognising import rows_kept

CHANCES = pl.DataFrame({"id": ["007", "=A1", "12"], "prediction": [0.91234, 0.5, 0.25]})
TITLES = pl.DataFrame({"id": [1, 1, 2], "title": ["007", "=B2", "007"], "score": [0.3, 0.2, 0.1]})


@pytest.mark.parametrize(
    ("written", "saved", "kept"),
    [
        (CHANCES, "called;ID;Prediction\nno;'=A1;0,5\n;7;0,91\n", [True, True, False]),
        (CHANCES, "id,prediction\n12,25%\n=A1,50%\n", [False, True, True]),
        (CHANCES, "id,prediction\n007,0.5\n12,0.25\n", None),
        (CHANCES, "id,prediction\n8,0.91\n12,0.25\n", None),
        (CHANCES, "id,called\n12,no\n", None),
        (CHANCES, "id,prediction\n007,1\n12,0\n", None),
        (pl.DataFrame({"id": [1, 2], "spend": [29.7, 0.2]}), "id,spend\n1,30\n2,0\n", [True, True]),
        (TITLES, "id,rank,title\n1,2,'=B2\n2,1,7\n", [False, True, True]),
        (TITLES, "id,title,score\n2,7,0.3\n", None),
    ],
)
def test_rows_are_found_by_their_ids_and_predictions(tmp_path, written, saved, kept):
    (file := tmp_path / "list.csv").write_text(saved)
    found = rows_kept(written, file)
    assert (found if found is None else found.to_list()) == kept
