import jsonschema

from structgen.schema.json_schema.keywords import Draft, kinds_in
from tests.schema.manual import PAGES, with_current_tables


def test_the_tables_are_current():
    for path in PAGES:
        page = path.read_text("utf-8")
        assert page == with_current_tables(page), "run python -m tests.schema.manual"


def test_the_table_has_every_keyword_that_jsonschema_checks():
    for draft in Draft:
        checked = jsonschema.validators.validator_for({"$schema": draft.uri}).VALIDATORS
        assert set(checked) <= set(kinds_in(draft))
