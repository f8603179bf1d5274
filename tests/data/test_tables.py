import gzip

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


WIDE = BASE[:60] @ np.random.default_rng(0).standard_normal((40, 400))
EMBEDDING = pd.DataFrame(WIDE[:, :12]).add_prefix("emb_")
ABOUT = {"time": 1.7e9 + 1e5 * BASE[:60, 0], "text": [f'a, "{i}"\nb' for i in range(60)], "stars": LABELS[:60]}
PRINTED = {
    "list": np.ndarray.tolist,
    "array over many lines": str,
    "repr": repr,
    "list of NumPy numbers": list,
    "tensor": lambda vector: f"tensor([{vector.tolist()}], device='cuda:0')",
    "tuple": lambda vector: tuple(vector.tolist()),
    "PostgreSQL": lambda vector: "{" + ",".join(map(str, vector)) + "}",
    "joined": lambda vector: " ".join(map(str, vector)),
}


@pytest.mark.parametrize("form", PRINTED)
def test_a_column_of_printed_vectors_is_the_embedding_whatever_stands_beside_it(read, form):
    text = pd.DataFrame({**ABOUT, "embedding": list(map(PRINTED[form], WIDE))}).to_csv()
    np.testing.assert_allclose(read(text).train.samples, WIDE, atol=1e-7)


def test_vectors_that_numpy_cut_short_are_refused(read):
    with pytest.raises(InputError, match=r"line 2 .* column 'v' .* cut short"):
        read(pd.DataFrame({"time": ABOUT["time"], "v": list(np.tile(WIDE, 3))}).to_csv(index=False))


def test_numbers_beside_a_numbered_series_are_left_out_unless_asked_for(read, capsys):
    text = EMBEDDING.assign(**ABOUT).to_csv(index=False)
    np.testing.assert_allclose(read(text).train.samples, EMBEDDING)
    assert "column 'time', column 'text', column 'stars'" in capsys.readouterr().err
    assert read(text, coordinates=("emb_*", "stars"), ignored=("emb_1?",)).train.shape == (11,)
    with pytest.raises(InputError, match="column 'text' holds"):
        read(text, coordinates=("*",))


def test_a_column_that_rules_the_distances_and_labels_spelled_two_ways_are_warned_of(read, capsys):
    read(
        EMBEDDING.assign(time=ABOUT["time"], pet=["Cat", *["cat", "dog"] * 29, "cat"]).to_csv(index=False, header=False)
    )
    printed = capsys.readouterr().err
    assert "column 13 has 100% of the variance" in printed
    assert "'Cat' and 'cat' are taken as two classes" in printed


@pytest.mark.parametrize("header", ["", "60 400\n"])
def test_word_vectors(read, header):
    words = ["the", ",", '"', ";", "#", "null", "1990", *(f"w{i}" for i in range(53))]
    text = header + "".join(f"{word} {' '.join(map(str, row))}\n" for word, row in zip(words, WIDE, strict=True))
    np.testing.assert_allclose(read(text, "x.vec").train.samples, WIDE)


def test_packed_text_json_lines_and_a_folder_of_parquet_files(read, tmp_path):
    frame = pd.DataFrame({**ABOUT, "embedding": VALUES.tolist()})
    lines = frame.to_json(lines=True, orient="records", double_precision=15).encode()
    for name, data in {"x.CSV.gz": gzip.compress(HEADED.encode()), "x.jsonl": lines}.items():
        np.testing.assert_allclose(read(data, name).train.samples, VALUES)
    frame[:25].to_parquet(tmp_path / "part-0.parquet")
    frame[25:].to_parquet(tmp_path / "part-1.parquet")
    np.testing.assert_allclose(load_dataset(tmp_path).train.samples, VALUES)
    with pytest.raises(InputError, match=r"no column of numbers .* column 'image'"):
        load_dataset(pd.DataFrame({"image": [b"\x89PNG" + bytes([i]) for i in range(60)], "label": NAMES}))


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
