import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.state import Sender
from config.errors import InputError
from connectors.files.html import html_to_text, to_plain_text
from connectors.files.tickets import FileOptions, TicketFile

CLEAN = [("7", "배송 언제 오나요?\n급해요", Sender("C001", None, "verified"))]


@pytest.fixture
def read(tmp_path):
    def read_one(content, name="tickets.csv", written_in="utf-8", **options):
        text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
        (tmp_path / name).write_bytes(text.encode(written_in))
        return [
            (row.ticket_id, row.problem)
            if row.problem
            else (row.ticket_id, row.messages[0].text, row.messages[0].sender)
            for row in TicketFile(tmp_path / name, FileOptions(**options))
        ]

    return read_one


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ('ticket_id,text,customer_id\n7,"배송 언제 오나요?\n급해요",C001', "utf-8-sig"),
        (
            '1월 문의\r\n\r\n문의 번호;회원ID;문의내용\r\n7;C001;"배송 언제 오나요?\r\n급해요"\r\n;;\r\n',
            "cp949",
        ),
        (
            "Ticket ID\tDescription\tCustomer ID\n7\t<div>배송&nbsp;언제 <b>오나요?</b><br>급해요</div>\tC001",
            "utf-16",
        ),
    ],
)
def test_files_as_people_save_them_read_like_a_clean_one(read, content, encoding):
    assert read(content, written_in=encoding) == CLEAN


def test_a_freshdesk_export_gives_subject_and_body_and_leaves_closed_tickets(read):
    content = (
        "Ticket ID,Subject,Description,Status,Full name,Email\n"
        "1,Order 1001,Where is it?,Open,Mina,Mina <Mina@Example.com>\n2,Old,Refund me,Closed,Sam,sam@example.com\n"
    )
    first, second = read(content)
    assert first == ("1", "Order 1001\n\nWhere is it?", Sender(None, "mina@example.com", "claimed"))
    assert "its status is closed" in second[1]
    assert read(content, include_closed=True)[1][1] == "Old\n\nRefund me"


def test_a_zendesk_json_export_gives_what_the_customer_wrote_since_staff_did(read):
    def ticket(number, *comments):
        said = [{"author_id": author, "public": public, "body": body} for author, public, body in comments]
        requester = {"id": 9, "email": "sam@example.com"}
        return {
            "id": number,
            "requester": requester,
            "comments": [*said, {"error": "MaximumCommentsSizeExceeded"}],
        }

    asked, answered = (9, True, "Cancel it"), (1, True, "Cancelled")
    tickets = [
        ticket(1, asked, answered, (9, True, "And my refund?"), (1, False, "Note")),
        ticket(2, asked, answered),
    ]
    assert read(tickets, "export.json") == [
        ("1", "And my refund?", Sender(None, "sam@example.com", "claimed")),
        ("2", "staff wrote last"),
    ]


def test_staffs_rows_in_an_export_of_comments_are_not_taken_for_the_customers(read):
    asked, note = read("id,ticket_id,body,public\n1,7,Where is it?,TRUE\n2,7,Refund them,FALSE\n")
    assert (asked[:2], note) == (("7", "Where is it?"), ("7", "it is a note or a reply by staff"))


def test_export_without_message_text_is_rejected_with_instructions(read):
    content = "Id,Requester,Requester id,Requester email,Subject,Status\n5,Mina,9,mina@example.com,Late parcel,Open\n"
    with pytest.raises(InputError, match=r"no column with the message text.*Zendesk's CSV export"):
        read(content)
    assert read(content, columns={"text": "Subject"}) == [
        ("5", "Late parcel", Sender(None, "mina@example.com", "claimed"))
    ]


def test_two_columns_that_could_be_the_text_are_not_guessed_between(read):
    with pytest.raises(InputError, match="text could be 'Body' or 'Message'"):
        read("id,Body,Message\n1,a,b\n")


@pytest.mark.parametrize("text", ["size < 5 and > 2", "Mina <mina@example.com> wrote", "I <3 it\n\n  really"])
def test_text_that_only_looks_like_html_is_kept(text):
    assert to_plain_text(text) == text


@given(st.lists(st.text("ab가 <>&\"'", min_size=1).filter(str.strip), max_size=5))
def test_paragraphs_come_back_as_lines(paragraphs):
    escaped = [each.replace("&", "&amp;").replace("<", "&lt;") for each in paragraphs]
    page = "<style>p{}</style>" + "".join(f"<p>{each}</p>\n" for each in escaped) + "<script>x()</script>"
    assert html_to_text(page) == "\n".join(" ".join(each.split()) for each in paragraphs)


@pytest.mark.parametrize(
    ("record", "sent_at"),
    [
        ({"작성일": "2024. 3. 5. 오전 9:00"}, "2024-03-05T00:00"),
        ({"Created time": "1/4/2024 9:00"}, "2024-04-01T00:00"),
        (
            {"created_at": "2024-01-01", "comments": [{"body": "Hi", "created_at": "2024-02-01T10:00Z"}]},
            "2024-02-01T10:00",
        ),
        ({"created_at": "2199-01-01"}, None),
        ({"created_at": "last week"}, None),
    ],
)
def test_a_doubtful_date_is_never_read_as_earlier_than_it_may_be(configure, tmp_path, record, sent_at):
    configure(DESKHAND_SHOP__TIMEZONE="Asia/Seoul")
    (path := tmp_path / "t.jsonl").write_text(json.dumps({"text": "Hi"} | record))
    [row] = TicketFile(path, FileOptions())
    assert (row.problem, row.messages[0].sent_at and f"{row.messages[0].sent_at:%Y-%m-%dT%H:%M}") == (
        None,
        sent_at,
    )
