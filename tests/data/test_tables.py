import numpy as np
import pandas as pd
import pytest
from base_case import BASE, LABELS
from hypothesis import given
from hypothesis import strategies as st

from cutplane.errors import InputError
from cutplane.training.data.loading import load_dataset
from cutplane.training.data.tables import Columns

VALUES = BASE[:60, :6]
FRAME = pd.DataFrame(VALUES, columns=[f"e{i}" for i in range(6)])
NAMES = np.array(["cat", "dog, small", "=eel"])[LABELS[:60]]
PLAIN, HEADED = FRAME.to_csv(index=False, header=False), FRAME.to_csv(index=False)


@pytest.fixture
def read(tmp_path):
    def load(text, name="x.csv", **columns):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_dataset(tmp_path / name, columns=Columns(**columns))

    return load


def with_line(text, place, line):
    lines = text.splitlines()
    return "\n".join([*lines[:place], line, *lines[place:]])


UNLABELLED = {
    "plain": PLAIN,
    "header": HEADED,
    "numbered header": pd.DataFrame(VALUES).to_csv(index=False),
    "pandas defaults": pd.DataFrame(VALUES).to_csv(),
    "shuffled index": FRAME.set_axis(np.arange(60)[::-1] * 7).to_csv(),
    "row names as R writes them": FRAME.set_axis([f"r{i}" for i in range(60)]).to_csv(sep=" ", index_label=False),
    "identifiers": FRAME.assign(image_id=np.arange(60) * 1000, file=[f"{i}.png" for i in range(60)]).to_csv(
        index=False
    ),
    "title": "Embeddings, run 7\n\n" + HEADED,
    "title without header": "Embeddings of 2024\n" + PLAIN,
    "title padded by a spreadsheet": "Embeddings,,,,,\nMade,2024,,,,\n,,,,,\n" + HEADED,
    "BOM": "\ufeff" + PLAIN,
    "Windows": HEADED.replace("\n", "\r\n"),
    "old Mac": HEADED.replace("\n", "\r"),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "savetxt": "# made by NumPy\n" + FRAME.to_csv(index=False, header=False, sep=" ", float_format="%.18e"),
    "spaces after commas": HEADED.replace(",", ", "),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "decimal commas without header": FRAME.to_csv(index=False, header=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "typeset minus signs": PLAIN.replace("-", "\N{MINUS SIGN}"),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "empty rows": with_line(with_line(HEADED, 9, ",,,,,"), 4, "") + "\n\n,,,,,\n",
    "trailing commas": HEADED.replace("\n", ",\n"),
    "only vectors": pd.DataFrame({"v": VALUES.tolist()}).to_csv(index=False),
    "vectors in a cell": pd.DataFrame(
        {"text": map(str, FRAME["e0"].map("a {}".format)), "v": VALUES.tolist()}
    ).to_csv(),
}


@pytest.mark.parametrize("form", UNLABELLED)
def test_a_table_as_people_save_it(read, form):
    split = read(UNLABELLED[form]).train
    np.testing.assert_allclose(split.samples, VALUES, rtol=1e-12)
    assert split.labels is None


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (FRAME.assign(Label=LABELS[:60] + 1).to_csv(index=False), {}),
        (FRAME.assign(animal=NAMES).to_csv(index=False, sep=";", decimal=","), {}),
        (FRAME.set_axis(NAMES).to_csv(header=False), {}),
        (FRAME.assign(kind=LABELS[:60]).to_csv(index=False, header=False), {"label": "7"}),
        (FRAME.assign(a=NAMES, b=NAMES[::-1], age=1.5).to_csv(index=False), {"label": "a", "ignored": ("age",)}),
        (FRAME.assign(a=np.array(["é", "è", "e"])[LABELS[:60]]).to_csv(index=False).encode("cp1252"), {}),
    ],
    ids=["named", "text", "first without header", "by place", "chosen", "not UTF-8"],
)
def test_a_label_column(read, text, columns):
    split = read(text, **columns).train
    np.testing.assert_allclose(split.samples, VALUES, rtol=1e-12)
    np.testing.assert_array_equal(pd.factorize(split.labels)[0], LABELS[:60])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FRAME.assign(kind=LABELS[:60]).to_csv(index=False, header=False), "--label-column 7 or --label-column none"),
        (FRAME.assign(a=NAMES, b=NAMES[::-1]).to_csv(index=False), "column 'a' or column 'b'"),
        (with_line(HEADED, 5, "1,2,,4,5,6"), "line 6 .* column 'e2' is empty"),
        (with_line(HEADED, 1, "1,2,nan,4,5,6"), "line 2 .* column 'e2' holds 'nan'"),
        (with_line(PLAIN, 0, "nan,nan,nan,nan,nan,nan"), "line 1 "),
        (with_line(PLAIN, 0, "1,2,x,4,5,6"), "line 1 .* column 3 holds 'x'"),
        ("Title\n\n" + with_line(HEADED, 7, "1,inf,3,4,5,6"), "line 10 .* holds 'inf'"),
        (with_line(HEADED, 30, "1,2,3"), "line 31 "),
        (with_line(HEADED, 30, "1,2,3,4,5,6,7"), "Line 31 .* more than the 6"),
        (with_line(HEADED, 30, "1,2,3,4,5,6,7,8,9"), "ine 31"),
        ("a;b\n" + "1,234;12\n15;999,000\n" * 9, "decimals or thousands"),
        (HEADED.encode("utf-16"), "not UTF-8"),
        (with_line(PLAIN, 0, "(1),(2),3-,4-,(5),6"), "line 1 "),
        ("a,b,c\n", "no rows of numbers"),
    ],
    ids=lambda value: value[:20] if len(value) < 60 else "table",
)
def test_what_is_ambiguous_or_broken_is_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_whole_numbers_can_be_kept_as_a_coordinate(read):
    assert read(FRAME.assign(k=LABELS[:60]).to_csv(index=False), label="none").train.shape == (7,)
    with pytest.raises(InputError, match="no column 'kind'"):
        read(HEADED, label="kind")
    with pytest.raises(InputError, match="only to a table"):
        load_dataset(VALUES, columns=Columns("kind"))


def test_parquet_and_frames(tmp_path):
    nested = pd.DataFrame({"id": range(60), "embedding": list(VALUES.astype(np.float32)), "label": NAMES})
    for frame in (FRAME.assign(label=pd.Categorical(NAMES)).convert_dtypes(), nested, nested.drop(columns="id")):
        frame.to_parquet(tmp_path / "x.parquet")
        for dataset in (load_dataset(tmp_path / "x.parquet"), load_dataset(frame)):
            np.testing.assert_allclose(dataset.train.samples, VALUES, rtol=1e-6)
            np.testing.assert_array_equal(np.array(dataset.class_names)[dataset.train.labels], NAMES)
    nested.at[41, "embedding"] = np.ones(2, np.float32)
    with pytest.raises(InputError, match="row 41 "):
        load_dataset(nested)


@given(
    st.integers(3, 30), st.integers(2, 8), st.sampled_from(",;\t|"), st.booleans(), st.booleans(), st.integers(0, 99)
)
def test_any_saved_frame_comes_back(tmp_path_factory, rows, columns, sep, header, index, seed):
    values = np.random.default_rng(seed).standard_normal((rows, columns)) * 10.0 ** (seed % 20 - 10)
    path = tmp_path_factory.mktemp("table") / "x.csv"
    pd.DataFrame(values).to_csv(path, sep=sep, header=header, index=index, decimal=",."[seed % 2])
    np.testing.assert_allclose(load_dataset(path).train.samples, values, rtol=1e-12)
