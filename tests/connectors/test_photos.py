from io import BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydantic import ValidationError

from connectors import photos
from tests.support.http_server import HttpServer, Response
from tests.support.pictures import build_attachment, create_picture
from web.attachments import Attachment

ORIENTATION, CAMERA = 0x0112, 0x010F


def test_a_phone_photo_is_turned_upright_shrunk_and_stripped():
    exif = Image.Exif()
    exif.update({ORIENTATION: 6, CAMERA: "A phone"})
    image = Image.open(
        BytesIO(photos.prepare_photo(create_picture(size=(4000, 3000), kind="JPEG", exif=exif))["jpeg"])
    )
    assert (image.format, image.size, dict(image.getexif())) == ("JPEG", (1176, 1568), {})


@pytest.mark.parametrize("kind", photos.FORMATS)
def test_each_format_becomes_a_jpeg(kind):
    assert photos.prepare_photo(create_picture(kind=kind))["jpeg"].startswith(b"\xff\xd8")


def test_what_is_no_photo_or_is_too_large_is_skipped_with_the_reason():
    huge = BytesIO()
    Image.new("1", (9000, 9000)).save(huge, "PNG")
    assert photos.prepare_photo(huge.getvalue())["skipped"] == "over 64 megapixels"
    assert "not a JPEG" in photos.prepare_photo(b"<svg onload='alert(1)'/>", "a.png")["skipped"]


@given(st.integers(0, 200), st.binary(max_size=20))
def test_a_damaged_file_never_raises(cut, noise):
    assert photos.prepare_photo(create_picture()[:cut] + noise).keys() & {"jpeg", "skipped"}


def test_only_configured_hosts_are_fetched_from_even_by_redirect(monkeypatch):
    asked = []
    with HttpServer(lambda request: asked.append(request) or Response(create_picture())) as other:
        routes = {"/photo": Response(create_picture()), "/away": Response(b"", 302, {"location": other.url})}
        with HttpServer(lambda request: routes.get(request.path, Response({}, 404))) as helpdesk:
            hosts = [helpdesk.url.removeprefix("http://")]
            assert "jpeg" in photos.fetch_photo(f"{helpdesk.url}/photo", hosts)
            for url in (other.url, f"{helpdesk.url}/away", other.url.replace("//", f"//{hosts[0]}@")):
                assert "its host" in photos.fetch_photo(url, hosts)["skipped"]
            assert "could not be downloaded" in photos.fetch_photo(f"{helpdesk.url}/gone", hosts)["skipped"]
            monkeypatch.setattr(photos, "MAX_BYTES", 10)
            assert photos.fetch_photo(f"{helpdesk.url}/photo", hosts)["skipped"].startswith("over")
    assert asked == []


def test_the_api_takes_base64_or_a_data_url_and_fetches_no_link():
    assert "jpeg" in Attachment(**build_attachment()).prepare_photo()
    assert "jpeg" in Attachment(data="data:image/png;base64," + build_attachment()["data"]).prepare_photo()
    assert "only from a helpdesk" in Attachment(url="https://files.example/a.png").prepare_photo()["skipped"]
    with pytest.raises(ValidationError, match="not base64"):
        Attachment(data="사진")
