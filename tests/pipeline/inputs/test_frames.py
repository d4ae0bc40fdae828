import pandas
import polars
import pyarrow
import pytest

from structgen.errors import InputError
from structgen.pipeline.inputs.records import Layout
from structgen.pipeline.inputs.sources import Source
from tests.pipeline.support import summarise

COLUMNS = {"id": [*range(599), None], "input": ["a", None, *["b"] * 598]}


@pytest.mark.parametrize(
    "make",
    [
        pandas.DataFrame,
        lambda columns: pandas.DataFrame(columns).convert_dtypes(),
        lambda columns: pandas.DataFrame(columns).set_index("id"),
        polars.DataFrame,
        polars.LazyFrame,
        pyarrow.table,
    ],
)
def test_the_rows_of_a_data_frame_are_its_records(make):
    source = Source(make(COLUMNS), Layout())
    records = summarise(source)
    assert records[:3] == [(0, "a"), (1, "None: 'input' is empty"), (2, "b")]
    assert (len(records), records[-1], source.is_repeatable) == (600, ("#600", "b"), True)


def test_a_parquet_file_names_the_row_of_an_error(tmp_path):
    polars.DataFrame(COLUMNS).write_parquet(tmp_path / "a.parquet", row_group_size=100)
    records = summarise(Source(tmp_path / "a.parquet", Layout()))
    assert (len(records), records[:2]) == (600, [(0, "a"), (1, "2: 'input' is empty")])


def test_a_wrong_frame_is_refused():
    with pytest.raises(InputError, match=r"no record has 'input' \(found 'text'\)"):
        list(Source(pandas.DataFrame({"text": ["a"]}), Layout()))
    with pytest.raises(InputError, match="two columns called 'input'"):
        list(Source(pandas.DataFrame([["a", "b"]], columns=["input", "input"]), Layout()))
