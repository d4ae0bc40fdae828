"""A review under way, with a journal of version 2. The folder `review-v1` is never written again."""

import shutil
from pathlib import Path

from structgen.pipeline import evaluate, extract
from structgen.review.entry import open_review
from tests.pipeline.support import PERSON, ScriptedModel


def test_a_review_goes_on_and_its_labels_are_read(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("review-v1"), tmp_path / "moved")
    review = open_review(PERSON, folder / "people.csv")
    assert [row["status"] for row in review.rows()] == ["accepted", "wrong", "edited"]
    assert review.store[review.store.position].draft == {"value": {"name": "Ada", "age": "tw"}}
    assert evaluate(PERSON, folder / "people.labels.jsonl", model=ScriptedModel()).f1 == 1
    assert (
        extract(PERSON, folder / "notes", folder / "people.csv", model=ScriptedModel(), resume=True).resumed
        == 3
    )
