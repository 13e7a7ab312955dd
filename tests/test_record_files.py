"""Record files read back exactly, in every form that people save them, or say what is wrong."""

import sys

import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from neuralpom.data import record_files, record_files_csv
from neuralpom.data.record_files import (
    POM_COLUMN_NAMES,
    check_finite,
    column_names,
    open_records,
    records_fingerprint,
    write_records,
)
from neuralpom.errors import InputError, RunError

RECORDS = np.random.default_rng(0).normal(size=(40, 24)).astype(np.float32)
TABLE = np.float32([[0.5, -1.25, 3], [1e-7, 2, 4.5]])
NAMES = ("x", "y", "höhe")
seeded = settings(max_examples=100)


@pytest.fixture(autouse=True, scope="module")
def tiny_chunks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(record_files, "_CHUNK_BYTES", 1000)
        patch.setattr(record_files_csv, "_CHUNK_CELLS", 100)
        yield


@seeded
@given(
    suffix=st.sampled_from([".bin", ".npy", ".csv", ".CSV"]),
    records=arrays(np.float32, (3, 24), elements=st.floats(width=32, allow_nan=False)),
)
def test_any_float32_round_trips(tmp_path_factory, suffix, records):
    path = tmp_path_factory.getbasetemp() / f"trip{suffix}"

    write_records(path, [records[:1], records[1:]], 3)

    assert open_records(path, 24).tobytes() == records.tobytes()


def test_written_files_are_what_numpy_reads(tmp_path):
    for suffix in ("bin", "npy", "csv"):
        write_records(tmp_path / f"r.{suffix}", np.split(RECORDS, 4), 40)

    assert (tmp_path / "r.bin").read_bytes() == RECORDS.astype("<f4").tobytes()
    np.testing.assert_array_equal(np.load(tmp_path / "r.npy"), RECORDS, strict=True)
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "r.csv", "f4", delimiter=","), RECORDS)


def test_a_failed_write_keeps_the_earlier_file(tmp_path):
    path = tmp_path / "r.npy"
    path.write_bytes(b"earlier")

    with pytest.raises(RunError, match="40 of 41"):
        write_records(path, [RECORDS], 41)

    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "f8", "f2", "i8"])
@pytest.mark.parametrize("order, n_columns", [("C", 24), ("F", 22)])
def test_npy_of_any_type_and_order(tmp_path, dtype, order, n_columns):
    stored = (RECORDS[:, :n_columns] * 9).astype(dtype, order=order)
    np.save(tmp_path / "r.npy", stored)

    records = open_records(tmp_path / "r.npy", 24)

    np.testing.assert_array_equal(records, stored.astype(np.float32), strict=True)
    assert records.flags.c_contiguous


@pytest.mark.parametrize(
    "text, names",
    [
        ("0.5,-1.25,3\n1e-7,2,4.5", None),
        ("\ufeff0.5,-1.25,3\r\n1e-7,2,4.5\r\n", None),
        ("0.5, -1.25, 3\r1E-07, +2, 4.5\r", None),
        ("\ufeffx;y;höhe\r\n0,5;-1,25;3\r\n1,0E-07;2;4,5\r\n", NAMES),
        ("sep=;\nx;y;höhe\n0.5;-1.25;3\n1e-7;2;4.5\n", NAMES),
        ("x\ty\thöhe\n0,5\t-1,25\t3\n1e-7\t2\t4,5\n", NAMES),
        ("Run 3, 2024,,\n,,\nx,y,höhe\n0.5,-1.25,3\n\n,,\n1e-7,2,4.5\n,,\n", NAMES),
        ("Scan 12, 2024\n0.5,-1.25,3\n1e-7,2,4.5\n", None),
        ("x,y,höhe\nm,m,mm\n0.5,-1.25,3\n1e-7,2,4.5\n", NAMES),
        ("2024;;\n0,5;-1,25;3\n1e-7;2;4,5\n", None),
        ('"x","y","höhe"\n"0.5","-1.25","3"\n"","",""\n"1e-7","2","4.5"\n', NAMES),
        ('x,y,höhe\n"0,5","-1,25",3\n1e-7,2,"4,5"\n', NAMES),
        (",x,y,höhe,\n,0.5,-1.25,3,\n,1e-7,2,4.5,\n", NAMES),
        (",x,y,höhe\n0,0.5,-1.25,3\n1,1e-7,2,4.5\n", NAMES),
        ("# x y höhe\n0.5  -1.25 3\n# a remark\n1e-7 2 4.5\n", NAMES),
        ("x,y,höhe\n0.5,\u22121.25,\u00a03\n1e-7,2,4.5\n", NAMES),
    ],
)
def test_csv_as_people_save_it(tmp_path, text, names):
    path = tmp_path / "mes données.csv"
    path.write_bytes(text.encode())

    np.testing.assert_array_equal(open_records(path, None), TABLE, strict=True)
    assert column_names(path) == names


@pytest.mark.parametrize(
    "text",
    [
        "id,x,note,y\nA1,0.5,dry,3\nB.2,-1,wet,4.5\n",
        'Plots;;;\n\nid;x;note;y\n;m;;m\nA1;0,5;"a; b";3\n;-1;No. 7;4,5\n;;;\n',
        ',id,x,note,y\n0,2024-01-02,"0,5","two\nlines, 1,5",3\n# a remark\n1,2024-01-03,-1,,"4,5"',
    ],
)
def test_columns_of_text_read_as_nan_in_their_place(tmp_path, text):
    path = tmp_path / "r.csv"
    path.write_text(text)

    records = open_records(path, None)

    np.testing.assert_array_equal(records, [[np.nan, 0.5, np.nan, 3], [np.nan, -1, np.nan, 4.5]])
    assert column_names(path) == ("id", "x", "note", "y")
    with pytest.raises(InputError, match="column 'note' holds text"):
        check_finite(records, path, [1, 2])


def test_named_pom_columns_may_come_in_any_order(tmp_path):
    path, header = tmp_path / "r.csv", ",".join(reversed(POM_COLUMN_NAMES)).upper()
    np.savetxt(path, RECORDS[:, 21::-1], delimiter=",", header=header, comments="")

    np.testing.assert_array_equal(open_records(path, 24), RECORDS[:, :22])
    path.write_text(path.read_text().replace("FADE", "LOD"))
    with pytest.raises(InputError, match=r"(?s)puts u in column 22.*missing: fade"):
        open_records(path, 24)


def test_the_numbered_header_of_pandas_is_no_record(tmp_path):
    header = ",".join(map(str, range(22)))
    np.savetxt(tmp_path / "r.csv", RECORDS[:, :22], delimiter=",", header=header, comments="")

    np.testing.assert_array_equal(open_records(tmp_path / "r.csv", 24), RECORDS[:, :22])


@pytest.mark.parametrize(
    "name, content, n_columns, message",
    [
        ("r.bin", b"", 24, "no records"),
        ("r.bin", bytes(200), 24, "truncated: 2 records of 96 bytes, then 8"),
        ("r.bin", bytes(96), None, "how many columns"),
        ("r.txt", b"1,2", None, r"\.bin, \.npy or \.csv"),
        ("r.npy", b"1,2,3", 24, r"not a \.npy file"),
        ("r.csv", b"a,b\n", None, "no records"),
        ("r.csv", b"1,2,3\n", 24, "3 columns, but these records need 22 or 24"),
        ("r.csv", b"1,2,3\n" * 500 + b"1,2", None, "line 501 has 2 values"),
        ("r.csv", b"a,b,c\n1,2,3\n\n4,,6\n", None, "line 4, cell 2: '' is not a number"),
        ("r.csv", b"1,2,3\n,5,6\n", None, "line 2 has 2 values"),
        ("r.csv", b"1,2,3\n4,5,6,7\n", None, "line 2 has 4 values"),
        ("r.csv", b"1,2,x\n4,5,6\n", None, "line 1, cell 3: 'x'"),
        ("r.csv", b"a,b\n1,x\n4,5\n", None, "line 2, cell 2: 'x'"),
        ("r.csv", b"a,b,c\n1,,\n4,5,6\n", None, "line 2 has 1 values"),
        ("r.csv", b"a,b,c\n1,2,\n4,5,\n", None, "line 2 has 2 values"),
        ("r.csv", b"a,b\n0,5,1,5\n0,2,1,7\n", None, "Decimal commas"),
        ("r.csv", b'a,b\n"1,234",2\n"5,678",3\n', None, "thousands"),
        ("r.csv", b"#DIV/0!,2,3\n4,5,6\n", None, "line 1, cell 1: '#DIV/0!'"),
        ("r.csv", b"1,2\n#N/A,5\n", None, "line 2, cell 1: '#N/A'"),
        ("r.csv", b'id,a\n"x\ny",1\nz,2\nw,?\n', None, r"line 5, cell 2: '\?'"),
        ("r.csv", b"id,a\nx,1\ny,2\nTotal,3\n", None, "line 4, cell 1: 'Total'"),
        ("r.csv", b'a,id\n1,x\n2,"y\n3,z\n', None, "open quote"),
        ("r.csv", b"0,5;1.234\n", None, "both commas and points"),
        ("r.csv", "1,2\n".encode("utf-16"), None, "UTF-16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused_with_the_place(tmp_path, name, content, n_columns, message):
    (tmp_path / name).write_bytes(content)

    with pytest.raises(InputError, match=rf"(?s){name}.*{message}"):
        open_records(tmp_path / name, n_columns)


@pytest.mark.parametrize(
    "array, n_cut, message",
    [
        (RECORDS, 96, "truncated"),
        (RECORDS[:0], 0, "no records"),
        (RECORDS[0], 0, r"shape \(24,\)"),
        (RECORDS.astype(object), 0, r"not a \.npy file"),
        (RECORDS.T, 0, "40 columns"),
    ],
)
def test_bad_npy_files_are_refused(tmp_path, array, n_cut, message):
    path = tmp_path / "r.npy"
    np.save(path, array)
    path.write_bytes(path.read_bytes()[: -n_cut or None])

    with pytest.raises(InputError, match=message):
        open_records(path, 24)


@seeded
@given(suffix=st.sampled_from([".bin", ".npy", ".csv"]), data=st.data())
def test_a_corrupt_file_gives_records_or_a_message(tmp_path_factory, suffix, data):
    path = tmp_path_factory.getbasetemp() / f"corrupt{suffix}"
    write_records(path, [RECORDS[:2]], 2)
    content = bytearray(path.read_bytes())
    start = data.draw(st.integers(0, len(content)))
    content[start : start + data.draw(st.integers(0, 200))] = data.draw(st.binary(max_size=4))
    path.write_bytes(content)

    try:
        records = open_records(path, 24)
    except InputError as error:
        assert path.name in str(error)
    else:
        assert records.dtype == np.float32
        assert records.shape in {(1, 22), (1, 24), (2, 22), (2, 24)}


@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e39])
def test_a_value_that_is_not_finite_is_located(tmp_path, value):
    stored = RECORDS.astype(np.float64)
    stored[2, 23] = stored[33, 12] = value
    np.save(tmp_path / "r.npy", stored)
    records = open_records(tmp_path / "r.npy", 24)

    check_finite(records, tmp_path / "r.npy", range(9))
    with pytest.raises(InputError, match=r"r\.npy: record 33, column 12"):
        check_finite(records, tmp_path / "r.npy", slice(22))


def test_the_fingerprint_follows_values_and_shape():
    changed = RECORDS.copy()
    changed[17, 3] += 1
    variants = (RECORDS, changed, RECORDS[:-1], RECORDS.reshape(-1, 12))

    assert len({records_fingerprint(records) for records in variants}) == 4
    assert records_fingerprint(RECORDS.copy()) == records_fingerprint(RECORDS)


def test_the_fingerprint_sees_one_edit_anywhere_in_a_large_file(monkeypatch):
    monkeypatch.setattr(record_files, "_CHUNK_BYTES", 2**21)
    records = np.zeros((750_000, 24), np.float32)
    fingerprints = {records_fingerprint(records)}
    for row in (500, 375_400, 749_999):
        records[row, 5] = 1
        fingerprints.add(records_fingerprint(records))

    assert len(fingerprints) == 4


@pytest.mark.skipif(sys.platform != "linux", reason="reads the memory map of Linux")
def test_a_pass_over_a_mapped_file_leaves_little_of_it_resident(tmp_path, monkeypatch):
    monkeypatch.setattr(record_files, "_CHUNK_BYTES", 2**20)
    np.save(tmp_path / "r.npy", np.ones((2**19, 24), np.float32))
    records = open_records(tmp_path / "r.npy", 24)

    def resident_after_reading(chunk):
        assert chunk.min() == 1
        return sum(it.rss for it in psutil.Process().memory_maps() if it.path.endswith("r.npy"))

    most = max(map(resident_after_reading, record_files.iter_chunks(records, 4)))
    assert 0 < most < records.nbytes / 4
