"""The public functions and classes are documented, and the examples in their docstrings run."""

import doctest
import inspect
import re
import subprocess
import sys
from pkgutil import resolve_name

import pytest

from primetime import api

FUNCTIONS = [inspect.unwrap(getattr(api, name)) for name in api.__all__ if name.islower()]
CLASSES = [
    resolve_name(f"primetime.{address}")
    for address in (
        "api.collecting:Collection",
        "audit.result:Audit",
        "checks.base:Check",
        "checks.base:Finding",
        "competition.log.history:History",
        "competition.predictions:Predictions",
        "competition.videos.view:Videos",
        "features.base:Builder",
        "features.base:Features",
        "features.node2vec:Node2Vec",
        "features.videos.base:VideoBuilder",
        "models.base:Batch",
        "models.base:Model",
        "models.training.runs:Run",
        "reports.comparison:Comparison",
        "reports.comparison:Overview",
        "reports.explain.slots:Explanation",
        "reports.leaderboard:Entry",
        "reports.explain.videos:VideoExplanation",
        "submissions.judging:Judgement",
        "submissions.records:Recorded",
        "submissions.schedule:Schedule",
        "competition.answers.base:Scored",
        "submissions.writing:Submission",
    )
]


def name_of(documented):
    return documented.__name__


def section(documented, title):
    """Return the names that a section of a NumPy-style docstring lists."""
    pattern = rf"^{title}\n-+\n(.*?)(?=^\w+\n-+$|\Z)"
    found = re.search(pattern, inspect.getdoc(documented), re.DOTALL | re.MULTILINE)
    assert found, f"{documented.__name__} has no {title} section."
    heads = [line.split(" :")[0] for line in found[1].splitlines() if line[:1].strip()]
    return {name.lstrip("*") for head in heads for name in head.split(", ")}


@pytest.fixture(scope="module")
def shared_folder(tmp_path_factory):
    """The examples share their simulated competitions, so each is made and read only once."""
    return tmp_path_factory.mktemp("examples")


@pytest.mark.parametrize("function", FUNCTIONS, ids=name_of)
def test_a_function_documents_its_parameters_and_result(function):
    assert section(function, "Parameters") == set(inspect.signature(function).parameters)
    assert section(function, "Returns")


@pytest.mark.parametrize("documented", CLASSES, ids=name_of)
def test_a_class_documents_attributes_that_it_has(documented):
    fields = set(getattr(documented, "__dataclass_fields__", ()))
    public = {name for name in fields if not name.startswith("_")}
    assert public <= section(documented, "Attributes") <= fields | set(dir(documented))


@pytest.mark.slow
@pytest.mark.parametrize(
    "documented", [each for each in FUNCTIONS + CLASSES if name_of(each) != "download"], ids=name_of
)
def test_the_example_runs(documented, shared_folder, monkeypatch, request):
    monkeypatch.chdir(shared_folder)
    if documented.__module__.endswith("collecting"):
        request.getfixturevalue("youtube_site")
    names = dict(vars(sys.modules[documented.__module__]))
    example = doctest.DocTestParser().get_doctest(
        inspect.getdoc(documented), names, documented.__name__, None, 0
    )
    assert example.examples, f"{documented.__name__} has no example."
    report = []
    results = doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    assert not results.failed, "".join(report)


@pytest.mark.slow
def test_the_download_example_runs(kaggle, tmp_path):
    """Kaggle's package finds the stand-in only in a new interpreter."""
    kaggle.files = {"train_labels.csv": "user_id"}
    (tmp_path / "example.txt").write_text(inspect.getdoc(api.download))
    command = [sys.executable, "-m", "doctest", "example.txt"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    assert (tmp_path / "kktv" / "train_labels.csv").exists()
