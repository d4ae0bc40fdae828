"""Web pages, Word files and mails."""

import io
import zipfile
from email.message import EmailMessage

import pytest

import structgen
from structgen import Limits
from structgen.documents import page_sizes
from structgen.errors import InputError, LimitError
from tests.documents.pages import boxes_of, pdf


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<p>Now <b>1,299</b><span>.50</span>\n net<p>Next", "Now 1,299.50 net\n\nNext"),
        ("<dl><dt>Row 4<dd>12</dl>a<br>b", "Row 4\n12\n\na\nb"),
        ("$24<sup>95</sup>", "$24⁹⁵"),
        ("<pre>a  b\n c</pre>", "a  b\n c"),
        ("a<p hidden>b</p><template>c</template><noscript>d</noscript><script>e</script><!-- f -->", "a"),
        ("<style>.x{display:none} .x.open{display:block}</style><p class=x>a<p class='x open'>b", "b"),
        ("<style>@media print{p{display:none}} ::odd(,{display:none}</style><p>a", "a"),
        ("<i style='visibility:hidden'>a</i><span style='display:block'>4</span>5", "4\n5"),
        ("No. <input value=7731><input type=hidden value=x> <input type=checkbox checked>", "No. 7731 ☒"),
        ("<select><option>a<option selected>b</select><textarea>c</textarea>", "b c"),
        ("<table><tr><th>Out<th>In<tr><td><td>7<br>EUR<tr><td>5<td></table>", "Out | In\n | 7 EUR\n5 | "),
        ("<table><tr><td rowspan=2>a<td>b<td>c<tr><td colspan=2>d</table>", "a | b | c\n | d | "),
        ("<table><tr><td>Menu<td><table><tr><td>a<td>1</table></table>", "Menu\n\na | 1"),
        ("<table><tr><td>Holt<br>York<td>Voss<br>Hull</table>", "Holt\nYork\n\nVoss\nHull"),
        ("<font>x" * 3000 + "</html>end", "x" * 3000 + "end"),
    ],
    ids=lambda each: each[:20],
)
def test_a_web_page_is_read_as_a_browser_shows_it(markup, text):
    assert structgen.read(markup.encode(), format="html").text == text


def docx(body, header=""):
    namespace = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", f"<w:document {namespace}><w:body>{body}</w:body></w:document>")
        archive.writestr("word/header1.xml", f"<w:hdr {namespace}>{header}</w:hdr>")
    return file.getvalue()


def paragraph(text):
    return f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"


def test_a_word_file_has_its_header_its_table_and_its_changes_accepted():
    rows = [("Item", "Out", "In"), ("Rent", "", "75.00")]
    table = "".join(
        f"<w:tr>{''.join(f'<w:tc>{paragraph(cell)}</w:tc>' for cell in row)}</w:tr>" for row in rows
    )
    changed = "<w:del><w:r><w:delText>May</w:delText></w:r></w:del><w:ins><w:r><w:t>June</w:t></w:r></w:ins>"
    changed += "<w:r><w:rPr><w:vanish/><w:b/></w:rPr><w:t>Hidden</w:t></w:r>"
    data = docx(f"<w:p>{changed}</w:p><w:tbl>{table}</w:tbl>", paragraph("Holt &amp; Co"))
    assert structgen.read(data, format="docx").text == "Holt & Co\n\nJune\n\nItem | Out | In\nRent |  | 75.00"


def test_tabs_in_a_word_file_separate_cells_unless_they_indent():
    body = "".join(
        paragraph(line.replace("\t", "</w:t><w:tab/><w:t>")) for line in ("Total\t\t9", "\tDear", "1.\tPay")
    )
    assert structgen.read(docx(body), format="docx").text == "Total | 9\n\nDear\n\n1. Pay"


def test_a_word_file_that_is_damaged_or_unpacks_to_too_much_is_refused():
    with pytest.raises(InputError, match="damaged"):
        structgen.read(docx("<w:p>"), format="docx")
    with pytest.raises(LimitError, match="unpacked size"):
        structgen.read(docx(paragraph("x" * 50_000)), format="docx", limits=Limits(document_bytes=10_000))


def mail(subject, body):
    message = EmailMessage()
    message["From"], message["Subject"] = "Jörg <shop@example.com>", subject
    message.set_content(body, cte="quoted-printable", charset="latin-1")
    return message


def test_a_mail_has_its_attachments_whose_pages_are_counted_through():
    forwarded = mail("Earlier", "As agreed.")
    forwarded.add_attachment(pdf([(50, 50, "Total 96.00")]), "application", "octet-stream", filename="b.PDF")
    message = mail("Für Sie", "Grüße")
    message.add_attachment(pdf([(50, 50, "Terms")]), "application", "pdf", filename="a.pdf")
    message.add_attachment(b"%PDF-", "application", "pdf", filename="broken.pdf")
    message.add_attachment(b"PK", "application", "zip", filename="more.zip")
    message.add_attachment(forwarded)
    document = structgen.read(message.as_bytes(), format="eml")
    assert document.text.startswith(
        "From: Jörg <shop@example.com>\nSubject: Für Sie\n\nGrüße\n\nAttachment: a.pdf"
    )
    assert "Subject: Earlier\n\nAs agreed." in document.text
    assert boxes_of(document, "96.00")[0].page == len(page_sizes(message.as_bytes(), format="eml")) == 2
    assert [each.split()[2] for each in document.warnings] == ["broken.pdf", "more.zip"]


def test_of_two_forms_of_a_body_the_one_with_tables_is_read():
    message = mail("Order", "See the HTML.")
    message.add_alternative("<table><tr><td>Total<td>9</table>", subtype="html")
    assert structgen.read(message.as_bytes(), format="eml").text.endswith("Order\n\nTotal | 9")
