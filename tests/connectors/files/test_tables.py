import csv
import io
import json
import tracemalloc
import unicodedata
import zipfile
from datetime import datetime
from pathlib import Path

import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from config.errors import InputError
from connectors.files.columns import parse_overrides
from connectors.files.grids import MAX_ROW_CHARS
from connectors.files.tables import Column, read_table

COLUMNS = [
    Column("ticket_id", ["문의번호"], required=True, fallbacks=["id"], is_id=True),
    Column("text", ["내용", "body", "message"], required=True),
    Column("email", ["requester.email"]),
]
CLEAN = [{"ticket_id": "007", "text": '배송이 "언제"\n오나요; 네, 똠'}, {"ticket_id": "8", "text": "Hi"}]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


def read_rows(directory, content, name="t.csv", **options):
    (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_table(directory / name, COLUMNS, **options))


def generate_cells(*arguments, **options):
    return [row.problem or row.cells for row in read_rows(*arguments, **options)]


def build_delimited(lines, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(lines)
    return text.getvalue()


def build_workbook(sheets, **options):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"strings_to_formulas": False, **options}) as book:
        for name, lines in sheets.items():
            sheet = book.add_worksheet(name)
            for number, line in enumerate(lines):
                sheet.write_row(number, 1, line)
    return content.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp949", "utf-16"])
@pytest.mark.parametrize("separator", ",\t;|")
def test_a_file_as_korean_excel_saves_it_reads_like_a_clean_one(directory, encoding, separator):
    lines = [
        ["1월 문의, 전체"],
        [],
        ["문의 번호", "BODY ", ""],
        CLEAN[0].values(),
        ["", ""],
        CLEAN[1].values(),
    ]
    found = read_rows(directory, build_delimited(lines, delimiter=separator).encode(encoding))
    assert [(row.number, row.cells) for row in found] == [(4, CLEAN[0]), (6, CLEAN[1])]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.jsonl", json.dumps(CLEAN, indent=1)),
        ("t.json", json.dumps(CLEAN, ensure_ascii=False).encode("utf-8-sig")),
        ("t.json", json.dumps({"users": [{"id": 1}], "data": {"tickets": CLEAN}}, indent=1).encode("utf-16")),
        ("t.json", "\n".join(map(json.dumps, CLEAN))),
        ("t.jsonl", "\r\n\r\n".join(json.dumps(row, ensure_ascii=False) for row in CLEAN).encode("cp949")),
        (
            "t.xlsx",
            build_workbook({"Notes": [["x"]], "T": [["Title"], CLEAN[0], *(r.values() for r in CLEAN)]}),
        ),
        ("t.xlsx", build_workbook({"T": [CLEAN[0], *(r.values() for r in CLEAN)]}, constant_memory=True)),
    ],
    ids=range(7),
)
def test_every_format_gives_the_same_rows(directory, name, content):
    assert generate_cells(directory, content, name) == CLEAN


def test_typed_cells_read_as_the_sheet_shows_them(directory):
    with xlsxwriter.Workbook(directory / "typed.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["id", 1001, 7, 680012345671, 12345678901234567890])
        sheet.write(2, 0, 7, book.add_format({"num_format": "00000"}))
        sheet.write_column(0, 1, ["text", 0.1 + 0.2, "", "", "x"])
        sheet.write(2, 1, datetime(2027, 1, 4, 9, 30), book.add_format({"num_format": 'yyyy"년" m"월"'}))
        sheet.write_rich_string(3, 1, "very ", book.add_format({"bold": True}), "late")
    *good, rounded = read_table(directory / "typed.xlsx", COLUMNS)
    expected = [["1001", "0.3"], ["00007", "2027-01-04 09:30:00"], ["680012345671", "very late"]]
    assert [list(row.cells.values()) for row in good] == expected
    assert "rounded ticket_id" in rounded.problem


def test_bad_rows_are_numbered_and_the_others_go_on(directory):
    lines = [
        "id,text",
        '1,"never closed',
        "2,fine",
        "3,a,b",
        "4,",
        "5," + "x" * 3 * MAX_ROW_CHARS,
        '6.0,"ok"',
    ]
    found = read_rows(directory, "\n".join(lines).encode() + b"\n7,\xff\n", encoding="utf-8")
    assert [row.cells["ticket_id"] for row in found if not row.problem] == ["2", "6"]
    problems = {row.number: row.problem for row in found if row.problem}
    causes = {2: "not closed", 4: "more cells", 5: "text is empty", 6: "longer than", 8: "--encoding"}
    assert problems.keys() == causes.keys()
    assert all(cause in problems[number] for number, cause in causes.items())


def test_json_lines_may_be_nested_uneven_or_broken(directory):
    lines = [
        '{"id": 1, "text": "a\\u0000", "requester": {"email": "e"}}',
        "{",
        "[" * 9999,
        '{"text":"b","id":2}',
    ]
    first, broken, deep, last = generate_cells(directory, "\n".join(lines), "t.jsonl")
    assert (first, last) == ({"ticket_id": "1", "text": "a", "email": "e"}, {"ticket_id": "2", "text": "b"})
    assert "not valid JSON" in broken and "nested" in deep


def test_ids_lose_what_a_spreadsheet_added(directory):
    found = generate_cells(directory, 'id;text\n1,001;a\n="007";a\n\'08;a\n1.10;a')
    assert [row["ticket_id"] for row in found] == ["1001", "007", "08", "1.10"]


def test_override_resolves_an_ambiguous_file(directory):
    content = "id,body,message\n1,a,b\n"
    with pytest.raises(InputError, match="text could be 'body' or 'message'"):
        read_rows(directory, content)
    assert generate_cells(directory, content, overrides=parse_overrides(["text=Message"]))[0]["text"] == "b"


def build_zip_bomb():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", b" " * 2**25)
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "options", "cause"),
    [
        ("t.csv", "", {}, "has no rows"),
        ("t.csv", "id;subject\n1;a", {}, "no column for text. Its headings are: id, subject"),
        ("t.csv", "id,text", {"overrides": {"txt": "a"}}, "'txt' is none of"),
        ("t.csv", "id,text", {"encoding": "klingon"}, "is unknown"),
        ("t.json", '[{"id": 1, "text": "a"}, {"id"', {}, "not valid JSON"),
        ("t.json", "[" * 9999, {}, "nested more than"),
        ("t.xlsx", "id,text", {}, "not really .xlsx"),
        ("t.xls", "id,text", {}, "not really .xls"),
        ("t.xlsx", build_zip_bomb(), {}, "unpacks to"),
        ("t.xlsx", build_workbook({"A": [["id", "text"]], "B": [["id", "text"]]}), {}, "in A and B"),
    ],
    ids=range(10),
)
def test_a_file_that_cannot_be_used_names_the_cause(directory, name, content, options, cause):
    with pytest.raises(InputError, match=cause):
        read_rows(directory, content, name, **options)


@pytest.mark.parametrize("name", ["t.xlsx", "t.json"])
def test_memory_does_not_grow_with_the_rows(directory, name):
    def peak(count):
        records = [{"id": f"t{n}", "text": f"{n} " + "late " * 100} for n in range(count)]
        lines = [["id", "text"], *(record.values() for record in records)]
        (directory / name).write_bytes(
            build_workbook({"T": lines}) if "xlsx" in name else json.dumps(records).encode()
        )
        table = read_table(directory / name, COLUMNS)
        tracemalloc.start()
        try:
            assert sum(1 for _ in table) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(3000) < 1.5 * peak(500)


TEXTS = st.text("ab1 ,;|\t\n\"'=<&배송é😀", min_size=1, max_size=20).filter(str.strip)


@given(st.lists(TEXTS, min_size=1, max_size=5), st.sampled_from([*",;\t|", "xlsx", "jsonl"]))
def test_any_text_survives_any_format(directory, texts, form):
    lines = [["ticket_id", "text"], *([f"0{n}", text] for n, text in enumerate(texts))]
    if form == "xlsx":
        found = generate_cells(directory, build_workbook({"T": lines}), "t.xlsx")
    elif form == "jsonl":
        found = generate_cells(
            directory, "\n".join(json.dumps({"id": a, "text": b}) for a, b in lines[1:]), "t.jsonl"
        )
    else:
        found = generate_cells(directory, build_delimited(lines, delimiter=form))
    assert found == [{"ticket_id": a, "text": unicodedata.normalize("NFC", b.strip())} for a, b in lines[1:]]


@settings(max_examples=200)
@given(
    st.sampled_from([b"", b"id,text\n", b'[{"id":1,"text":']),
    st.binary(max_size=40) | TEXTS.map(str.encode),
    st.sampled_from(["t.csv", "t.json", "t.jsonl", "t.xlsx"]),
)
def test_any_bytes_give_rows_or_a_clear_error(directory, start, rest, name):
    try:
        found = read_rows(directory, start + rest, name)
    except InputError as error:
        assert name in str(error)
    else:
        assert all(row.problem or row.cells.keys() >= {"ticket_id", "text"} for row in found)


@pytest.mark.parametrize("encoding", ["cp949", "utf-16-le"])
def test_a_little_korean_in_an_english_file_is_not_garbled(directory, encoding):
    content = "id,text\n" + "1,Where is my order please\n" * 200 + "2,배송 언제\n"
    assert generate_cells(directory, content.encode(encoding))[-1]["text"] == "배송 언제"


def test_invalid_byte_affects_only_its_row(directory):
    good, bad = generate_cells(
        directory, "id,text\n1,배송 언제 오나요\n".encode() + "2,café\n".encode("cp1252")
    )
    assert good["text"] == "배송 언제 오나요" and "--encoding" in bad


@pytest.mark.parametrize("name", ["two_sheets.xls", "padded.ods"])
def test_xls_and_ods_workbooks_are_read(name):
    """The XLS has a hidden copy of its sheet. The ODS ends in a million empty rows, as LibreOffice writes."""
    columns = [Column("주문번호", is_id=True), Column("고객번호"), Column("주문일"), Column("배송지")]
    first, second = read_table(Path(__file__).with_name("workbooks") / name, columns)
    assert list(first.cells.values()) == ["1001", "007", "2027-01-02 15:30:00", "서울\n마포"]
    assert (second.number, second.cells["주문일"]) == (5, "2027-01-03")
