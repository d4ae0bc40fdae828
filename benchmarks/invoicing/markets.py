# ruff: noqa: E501
"""The wording, companies and wares of the invoices that are scored."""

from __future__ import annotations

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Market:
    """A country's wording, spelling and trade. A party is `name|street|town`, and a ware is `text|unit|price`."""

    name: str
    words: dict[str, str]
    months: str
    dates: list[str]
    separators: str  # of thousands, then of decimals
    money: str
    currency: str
    rate: str
    tax_id: str  # each # is a digit
    bank: str
    dealers: list[str]
    firms: list[str]  # these bill services
    customers: list[str]
    goods: list[str]  # {a;b} gives a ware for each choice
    services: list[str]


KEYS = (
    "title number issued due delivered client order seller buyer ship pos code description quantity unit "
    "unit_price rate amount net tax total carried page discount terms exempt"
)


def wording(text: str) -> dict[str, str]:
    return dict(zip(KEYS.split(), text.split("|"), strict=True))


UK = Market(
    "gb",
    wording(
        "Invoice|Invoice no.|Invoice date|Due date|Delivery date|Account no.|Your order|From|Bill to|Ship to|Pos|Item code|"
        "Description|Qty|Unit|Unit price|VAT %|Amount|Subtotal|VAT|Total due|Carried forward|Page {} of {}|Loyalty discount {}%|"
        "Payment is due within {} days. Thank you for your business.|Not registered for VAT."
    ),
    "January February March April May June July August September October November December",
    ["{d} {month} {y}", "{d:02}/{m:02}/{y}", "{d:02}-{mon}-{y}"],
    ",.",
    "{symbol}{n}",
    "GBP",
    "20",
    "Company no. ########",
    "Sort code ##-##-## Account ########",
    [
        "Harrowmere Trade Supplies Ltd|Unit 14, Calder Park|Wakefield WF2 7UA",
        "Pellam & Voss Ltd|82 Tanner Row|York YO1 6JP",
    ],
    [
        "Quillfern Digital LLP|5 Orchard Mews|Bristol BS1 5EH",
        "Tindlewick Systems Ltd|210 Canal Street|Derby DE1 2RJ",
    ],
    [
        "Marlowby Dental Care Ltd|37 Abbey Lane|Leicester LE4 2AB",
        "Oxenholt Joinery Ltd|9 Mill Yard|Kendal LA9 4QT",
    ],
    [
        "Wood screws {4;5;6} x {40;60;80} mm, box of 200|box|7.40",
        "Copy paper A4 {80;90;100} gsm|ream|4.95",
        "Patch cable Cat 6, {1;2;5;10} m, {grey;blue}|pcs|3.80",
        "Nitrile gloves, size {S;M;L;XL}|box|8.25",
        "LED panel 600 x 600, {28;36;40} W, {3000;4000} K, dimmable, with driver and suspension kit|pcs|42.00",
        "Masking tape {25;38;50} mm|roll|2.10",
        "Monitor {24;27;32} inch|pcs|239.00",
        "Ring binder, {black;red;green}|pcs|2.65",
        "Steel shelving unit with {4;5;6} shelves, galvanised, rated for {175;265} kg on each shelf|pcs|118.00",
        "Toner cartridge TK-{1150;3160;5240}|pcs|74.50",
    ],
    [
        "Consulting, {senior;junior} engineer|h|110.00",
        "Managed hosting, {2;4;8} vCPU|month|64.00",
        "Project management|h|85.00",
        "Migration of {25;40;120} mailboxes to the new server, including testing and handover to staff|job|1450.00",
        "On-site training for up to {8;12} people|day|920.00",
        "Support ticket {4471;5108}: printer fault|h|70.00",
    ],
)
US = replace(
    UK,
    name="us",
    currency="USD",
    rate="8.25",
    dates=["{month} {d}, {y}", "{m:02}/{d:02}/{y}", "{mon} {d}, {y}"],
    words=UK.words
    | {
        "number": "Invoice #",
        "order": "P.O. number",
        "rate": "Tax %",
        "tax": "Sales tax",
        "total": "Balance due",
        "exempt": "Exemption certificate on file.",
    },
    tax_id="EIN ##-#######",
    bank="Routing ######### Account ########",
    dealers=[
        "Brackenridge Supply Co.|4410 Foundry Road|Tulsa, OK 74107",
        "Dunmarrow Industrial, Inc.|77 Depot Street|Waco, TX 76701",
    ],
    firms=["Larkhollow Software LLC|1200 Alder Avenue, Suite 310|Austin, TX 78702"],
    customers=[
        "Corvane Labs, Inc.|615 Pecan Drive|Plano, TX 75074",
        "Wexmoor Realty LLC|28 Harbor Way|Houston, TX 77002",
    ],
)
GERMANY = Market(
    "de",
    wording(
        "Rechnung|Rechnungsnr.|Rechnungsdatum|Fällig am|Lieferdatum|Kundennr.|Bestellnr.|Absender|Rechnungsanschrift|Lieferanschrift|"
        "Pos.|Art.-Nr.|Bezeichnung|Menge|Einheit|Einzelpreis|USt. %|Gesamt|Summe netto|USt.|Rechnungsbetrag|Übertrag|Seite {} von {}|"
        "Treuerabatt {} %|Zahlbar innerhalb von {} Tagen ohne Abzug.|Gemäß § 19 UStG wird keine Umsatzsteuer berechnet."
    ),
    "Januar Februar März April Mai Juni Juli August September Oktober November Dezember",
    ["{d:02}.{m:02}.{y}", "{d}. {month} {y}", "{d:02}.{m:02}.{yy}"],
    ".,",
    "{n} {symbol}",
    "EUR",
    "19",
    "Steuernr. ###/###/#####",
    "IBAN DE## #### #### #### #### ##",
    [
        "Höllriegel & Tamm GmbH|Am Güterbahnhof 12|34117 Kassel",
        "Werkbedarf Ostrowitz KG|Industriering 48|07745 Jena",
    ],
    [
        "Nebelhorst Datentechnik GmbH|Lindenallee 7|28195 Bremen",
        "Zirbelwerk IT-Service UG|Färberstraße 23|86150 Augsburg",
    ],
    [
        "Praxis Dr. Wendelgast|Marktplatz 4|37073 Göttingen",
        "Tischlerei Brümmerloh GmbH|Sägeweg 19|29221 Celle",
    ],
    [
        "Holzschrauben {4;5;6} x {40;60;80} mm, 200 Stück|Pack|7.40",
        "Kopierpapier A4 {80;90;100} g/m²|Pack|4.95",
        "Mantelleitung NYM-J {3;5} x {1,5;2,5} mm², {25;50} m|Ring|48.00",
        "Nitrilhandschuhe Größe {S;M;L;XL}|Box|8.25",
        "LED-Panel 620 x 620, {28;36;40} W, {3000;4000} K, dimmbar, mit Netzteil und Seilabhängung|Stk.|42.00",
        "Kreppband {25;38;50} mm|Rolle|2.10",
        "Monitor {24;27;32} Zoll|Stk.|239.00",
        "Ordner breit, {schwarz;rot;grün}|Stk.|2.65",
        "Schwerlastregal mit {4;5;6} Böden, verzinkt, Tragkraft {175;265} kg je Boden, zerlegt geliefert|Stk.|118.00",
        "Tonerkartusche TK-{1150;3160;5240}|Stk.|74.50",
    ],
    [
        "Beratung {vor Ort;per Fernwartung}|Std.|110.00",
        "Serverbetrieb, {2;4;8} vCPU|Monat|64.00",
        "Projektleitung|Std.|85.00",
        "Umzug von {25;40;120} Postfächern auf den neuen Server, einschließlich Test und Übergabe|psch.|1450.00",
        "Schulung für bis zu {8;12} Personen|Tag|920.00",
        "Ticket {4471;5108}: Druckerstörung|Std.|70.00",
    ],
)
FRANCE = Market(
    "fr",
    wording(
        "Facture|Facture n°|Date de facture|Échéance|Date de livraison|Code client|Commande|Émetteur|Facturé à|Livré à|N°|Réf.|"
        "Désignation|Qté|Unité|P.U. HT|TVA %|Montant HT|Total HT|TVA|Total TTC|Report|Page {} sur {}|Remise fidélité {} %|"
        "Paiement à {} jours. Indemnité de recouvrement en cas de retard : 40 €.|TVA non applicable, art. 293 B du CGI."
    ),
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    ["{d:02}/{m:02}/{y}", "{d} {month} {y}"],
    "\xa0,",
    "{n} {symbol}",
    "EUR",
    "20",
    "SIRET ### ### ### #####",
    "IBAN FR## #### #### #### #### #### ###",
    [
        "Comptoir Vaudrelle SARL|18 rue des Tanneurs|21000 Dijon",
        "Établissements Morvanec SAS|ZA de Kerlann, lot 6|56000 Vannes",
    ],
    [
        "Orbelune Conseil SAS|42 quai Perrache|69002 Lyon",
        "Atelier Pixmarin EURL|3 place du Bouffay|44000 Nantes",
    ],
    [
        "Cabinet Delaunois SELARL|11 avenue Foch|54000 Nancy",
        "Menuiserie Charvolin SA|250 route d'Albi|31200 Toulouse",
    ],
    [
        "Vis à bois {4;5;6} x {40;60;80} mm, boîte de 200|boîte|7.40",
        "Papier A4 {80;90;100} g|rame|4.95",
        "Câble réseau Cat 6, {1;2;5;10} m, {gris;bleu}|pce|3.80",
        "Gants nitrile taille {S;M;L;XL}|boîte|8.25",
        "Dalle LED 600 x 600, {28;36;40} W, {3000;4000} K, à intensité variable, avec kit de suspension|pce|42.00",
        "Ruban de masquage {25;38;50} mm|rlx|2.10",
        "Écran {24;27;32} pouces|pce|239.00",
        "Classeur {noir;rouge;vert}|pce|2.65",
        "Rayonnage à {4;5;6} tablettes en acier galvanisé, charge de {175;265} kg par niveau|pce|118.00",
        "Cartouche de toner TK-{1150;3160;5240}|pce|74.50",
    ],
    [
        "Conseil {sur site;à distance}|h|110.00",
        "Hébergement infogéré, {2;4;8} vCPU|mois|64.00",
        "Gestion de projet|h|85.00",
        "Migration de {25;40;120} boîtes aux lettres vers le nouveau serveur, recette comprise|forf.|1450.00",
        "Formation pour {8;12} personnes|jour|920.00",
        "Ticket {4471;5108} : panne d'imprimante|h|70.00",
    ],
)
