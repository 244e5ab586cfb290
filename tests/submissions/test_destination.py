"""Inside a competition's folder, no command replaces a file that Primetime did not write."""

import pytest
from histories import crowd

from primetime import api

COMMANDS = {
    "theirs.csv": [
        lambda folder, out: api.submit(folder, out=out),
        lambda folder, out: api.export(folder, "folds", out=out),
        lambda folder, out: api.predict(folder, folder / "log.csv", out=out),
        lambda folder, out: api.schedule(folder, out=out),
        lambda folder, out: api.audit(folder.parent / "counts.csv", out=out, preset="article"),
    ],
    "theirs.html": [lambda folder, out: api.report(folder, out=out)],
}


def test_only_its_own_output_is_replaced(folder):
    api.oof(folder, "decay")
    crowd(3).write_csv(folder.parent / "counts.csv")
    (folder / "extra").mkdir()
    for name, commands in COMMANDS.items():
        theirs = folder / "extra" / name
        for command in commands:
            theirs.write_text("genre\ncrime\n")
            with pytest.raises(api.PrimetimeError, match="Primetime did not write it"):
                command(folder, theirs)
            assert theirs.read_text() == "genre\ncrime\n"
    api.export(folder, "folds", out=folder / "ours.csv")
    api.export(folder, "totals", out=folder / "ours.csv")
    assert "views" in (folder / "ours.csv").read_text()
    (elsewhere := folder.parent / "any.csv").write_text("genre")
    api.export(folder, "folds", out=elsewhere)
    assert elsewhere.read_text().startswith("user_id,fold")
