import random

import pytest

from tests.documents.pages import table, text_of

COLUMNS = (50, -330, -420, -520)
HEADING = ("Item", "Qty", "Price", "Amount")
ROPE, LAMP, OAR = (
    ("Rope", "4", "3.20", "12.80"),
    ("Lamp", "1", "11.90", "11.90"),
    ("Oar", "2", "5.00", "10.00"),
)


def lines(*rows):
    return "\n".join(" | ".join(row) for row in rows)


def test_the_order_of_drawing_does_not_matter():
    page = [(50, 50, "Invoice 17"), *table(100, COLUMNS, HEADING, ROPE, LAMP)]
    random.Random(0).shuffle(page)
    assert text_of(page) == f"Invoice 17\n\n{lines(HEADING, ROPE, LAMP)}"


def test_a_blank_cell_keeps_its_place():
    rows = [("Entry", "Paid out", "Paid in"), ("Rent", "75.00", ""), ("Wages", "", "90.00")]
    assert text_of(table(100, (50, -300, -400), *rows, pitch=12)) == lines(*rows)


def test_a_heading_that_stands_beside_its_figures_is_theirs():
    page = table(100, (50, 250, 340, 440), HEADING) + table(116, COLUMNS, ROPE, LAMP)
    assert text_of(page) == lines(HEADING, ROPE, LAMP)


@pytest.mark.parametrize("pitch", [12, 18])
@pytest.mark.parametrize("lines_above", [0, 1, 2])
def test_a_wrapped_cell_is_one_cell_wherever_its_figures_stand(lines_above, pitch):
    above = "\n" * lines_above
    long = (
        "Steel shelving, galvanised, with\nfive shelves that each take a\nload",
        *(above + x for x in OAR[1:]),
    )
    text = text_of(table(100, COLUMNS, HEADING, ROPE, long, LAMP, pitch=pitch))
    assert text == lines(HEADING, ROPE, (long[0].replace("\n", " "), *OAR[1:]), LAMP)


def test_a_description_may_run_over_the_figures_below_it():
    long = "A description that is so long that it runs across the columns of the quantity and of the price"
    rows = [(f"{name}\n", *(f"\n{x}" for x in row[1:])) for name, row in (("Rope", ROPE), (long, OAR))]
    assert text_of(table(100, COLUMNS, HEADING, *rows)) == lines(HEADING, ROPE, (long, *OAR[1:]))


def test_a_word_that_a_cell_breaks_is_whole_and_a_compound_keeps_its_hyphen():
    text = text_of(table(100, COLUMNS, HEADING, ("Devel-\nopment of a Wi-\nFi lamp", *LAMP[1:]), ROPE))
    assert "\nDevelopment of a Wi-Fi lamp | 1 |" in text


def test_the_sums_under_a_table_are_no_rows_of_it():
    sums = [("Subtotal", "24.70"), ("Total due with tax", "29.64")]
    page = table(100, COLUMNS, HEADING, ROPE, LAMP) + table(150, (-420, -520), *sums)
    assert text_of(page) == f"{lines(HEADING, ROPE, LAMP)}\n\n{lines(*sums)}"


def test_addresses_side_by_side_are_two_blocks():
    left, right = "Bill to\nHolt Ltd\n22 Mill Lane\nYork YO1", "Ship to\nHolt Ltd\n9 Quay Road\nHull HU2"
    assert text_of(table(100, (50, 300), (left, right))) == f"{left}\n\n{right}"


def test_a_table_of_words_keeps_its_rows():
    rows = [
        ("Name", "Town", "Trade"),
        ("Ada", "York", "Smith"),
        ("Bo", "Hull", "Cook"),
        ("Cy", "Ely", "Mason"),
    ]
    assert text_of(table(100, (50, 200, 350), *rows, pitch=12)) == lines(*rows)


def test_labels_keep_their_values_beside_an_address():
    address, labels = (
        "Holt Ltd\nMill Lane\nYork",
        [("Number", "A-17"), ("Date", "3 May 2024"), ("Order", "55")],
    )
    page = table(100, (50,), (address,)) + table(100, (350, -520), *labels)
    assert text_of(page) == f"{address}\n\n{lines(*labels)}"


ADDRESS = "Holt Ltd\n22 Mill Lane\nYork YO1"
FACTS = [("Number", "A-17"), ("Date", "3 May 2024"), ("Order", "55")]


@pytest.mark.parametrize(
    ("rows", "read"),
    [
        (FACTS, FACTS),
        ([(" ".join(pair),) for pair in FACTS],) * 2,
        ([*zip(*FACTS[:2], strict=True)], FACTS[:2]),
    ],
    ids=["labels beside values", "labels before values", "labels above values"],
)
def test_an_address_is_not_mixed_with_the_references_that_are_level_with_it(rows, read):
    page = table(100, (50,), (ADDRESS,)) + table(100, (350, 450)[: len(rows[0])], *rows, pitch=12)
    assert text_of(page) == f"{ADDRESS}\n\n{lines(*read)}"


def test_a_title_beside_the_first_line_of_an_address_does_not_part_it():
    assert text_of([*table(100, (50,), (ADDRESS,)), (400, 100, "Invoice", 20)]) == f"{ADDRESS}\n\nInvoice"


def test_pairs_of_blocks_under_each_other_are_read_in_turn():
    other = "Ash plc\n9 Quay Road\nHull HU2"
    page = table(100, (50, 350), (ADDRESS, other)) + table(155, (350, 450), *FACTS, pitch=12)
    assert text_of(page) == f"{ADDRESS}\n\n{other}\n\n{lines(*FACTS)}"


@pytest.mark.parametrize(
    "rows",
    [
        [("Oil 5 l", "tin", "21.00"), ("Compost", "sack", "5.20"), ("Hose 20 m", "ea", "57.00")],
        [("Gate 4", "Ada", "2024-01-05"), ("Roof", "Bo", "2024-02-11"), ("Shed 2", "Cy", "2024-03-01")],
        [(f"Mend the roof of\nshed {n} and of\nthe barn", "Ada", f"{n} May 2024") for n in (1, 2, 3)],
    ],
)
def test_a_table_without_a_heading_is_no_address_beside_labels(rows):
    expected = lines(*[(row[0].replace("\n", " "), *row[1:]) for row in rows])
    assert text_of(table(100, (50, 300, 400), *rows, pitch=22 if "\n" in rows[0][0] else 12)) == expected


def test_sums_side_by_side_under_a_table_are_no_rows_of_it():
    sums = [("Net", "Tax 20%", "Total"), ("24.70", "4.94", "29.64")]
    page = table(100, COLUMNS, HEADING, ROPE, LAMP) + table(160, (50, 230, 400), *sums, pitch=12)
    assert text_of(page) == f"{lines(HEADING, ROPE, LAMP)}\n\n{lines(*zip(*sums, strict=True))}"


def test_a_table_of_one_row_is_not_taken_for_labels_above_their_values():
    row = ("Rope, 12 m", *ROPE[1:])
    assert text_of(table(100, COLUMNS, HEADING, row)) == lines(HEADING, row)


def test_a_note_beside_the_sums_does_not_join_them_to_the_table():
    sums, note = [("Subtotal", "24.70"), ("Total", "29.64")], "Account 12345678\nIBAN GB12 3456 7890"
    page = table(100, COLUMNS, HEADING, ROPE, LAMP) + table(160, (350, -520), *sums)
    assert text_of(page + table(160, (50,), (note,))) == "\n\n".join(
        [lines(HEADING, ROPE, LAMP), note, lines(*sums)]
    )


def test_a_leader_of_dots_is_a_gap():
    assert text_of([(50, 100, "Total" + "." * 40 + "96.00")]) == "Total | 96.00"


def test_columns_of_prose_are_read_one_after_the_other():
    left, right = (
        "\n".join(f"This is line {n} of the {side} column of the page" for n in range(6)) for side in "AB"
    )
    title = "A title that is long enough to run across both of the columns of this page"
    assert (
        text_of([(150, 60, title), *table(100, (50, 310), (left, right))]) == f"{title}\n\n{left}\n\n{right}"
    )


def test_a_numbered_list_is_prose():
    assert text_of(table(100, (50, 80), ("1.", "Pay."), ("2.", "Wait."), pitch=12)) == "1. Pay.\n2. Wait."


@pytest.mark.parametrize("carried", [(0, 0), (1, 0), (1, 1)])
def test_a_table_over_two_pages_has_each_row_once(carried):
    below, above = ([("Carried", "", "", "24.70")] * count for count in carried)
    first = [(50, 50, "Holt Ltd"), *table(100, COLUMNS, HEADING, ROPE, LAMP, *below), (50, 750, "Page 1")]
    second = [(50, 50, "Holt Ltd"), *table(100, COLUMNS, HEADING, *above, OAR), (50, 750, "Page 2")]
    assert text_of(first, second) == f"Holt Ltd\n\n{lines(HEADING, ROPE, LAMP, OAR)}\n\nPage 2\n\nPage 1"


def test_the_tables_of_two_invoices_stay_apart():
    def invoice(number, row):
        return [
            (50, 50, f"Invoice {number}"),
            *table(100, COLUMNS, HEADING, row, OAR),
            (50, 300, f"Total: {number}.50"),
        ]

    assert text_of(invoice(17, ROPE), invoice(31, LAMP)).count(lines(HEADING)) == 2


@pytest.mark.parametrize("seed", range(30))
def test_no_word_is_lost_or_repeated_wherever_it_stands(seed):
    rng = random.Random(seed)
    cells = rng.sample([(x, y) for x in range(8) for y in range(40)], rng.randint(2, 150))
    page = [
        (
            30 + 70 * x + rng.choice([0, 0, 9]),
            40 + 13 * y + rng.choice([0, 0, 0, 5]),
            f"{rng.choice(['', 'word'])}{n}",
        )
        for n, (x, y) in enumerate(cells)
    ]
    assert sorted(text_of(page).replace("|", "").split()) == sorted(text for _, _, text in page)


def test_a_currency_sign_at_the_left_of_its_cell_stays_with_the_amount():
    page = table(
        100, (50, -300, -420), ("Item", "Qty", "Amount"), ("Rope", "4", "12.80"), ("Lamp", "1", "11.90")
    )
    assert text_of([*page, (340, 116, "$"), (340, 132, "$")]).endswith(
        "Rope | 4 | $ 12.80\nLamp | 1 | $ 11.90"
    )


def test_a_table_of_figures_right_under_one_of_words_is_another_and_keeps_its_subheading():
    words = [
        ("Role", "Holder", "Duties"),
        *[("Chair", "Ada", "Leads the meetings of the board and signs")] * 5,
    ]
    figures = [
        ("Revenue", "1,200", "1,450"),
        ("Costs", "", ""),
        ("Wages", "1,100", "1,320"),
        ("Rent", "10", "20"),
    ]
    page = (
        table(100, (60, 155, 320), words[0])
        + table(116, (50, 150, 250), *words[1:])
        + table(200, (50, -330, -430), *figures, pitch=17)
    )
    assert text_of(page) == f"{lines(*words)}\n\n{lines(*figures)}"
