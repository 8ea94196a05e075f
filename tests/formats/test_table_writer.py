import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from syntaxlens.data.formats.table_writer import to_csv

TEXT = st.none() | st.text('ab ,\t"\n')
ROW = st.tuples(
    TEXT,
    st.floats().map(lambda value: value + 0.0),
    st.integers(-9, 9),
    st.booleans(),
    TEXT | st.integers(0, 1) | st.booleans(),
)


@given(st.lists(ROW, min_size=1), st.sampled_from(",\t"), st.integers(1, 5))
def test_a_table_is_written_as_pandas_writes_it(rows, separator, width):
    table = pd.DataFrame(rows, columns=["a,b", "x", "n", "is", "any"]).iloc[:, :width]

    expected = table.to_csv(sep=separator, index=False, lineterminator="\n", float_format="%.8g")
    assert to_csv(table, separator) == expected
