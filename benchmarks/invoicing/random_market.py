# ruff: noqa: E501
"""Markets for training, which share no company or ware with those that are scored.

In a wording, each `/` separates synonyms. In a name or an address, `{a;b}` is a choice and `#` is a digit.
"""

from __future__ import annotations

import re
from dataclasses import replace
from random import Random

from benchmarks.invoicing.markets import FRANCE, GERMANY, UK, US, Market, wording

_NAME = "{Al;Bor;Cas;Dal;Fen;Gral;Hov;Kel;Lum;Mar;Nor;Os;Ren;Sal;Tor;Vel}{ba;de;li;mo;ra;ve;ti;}{ton;rix;nor;sen;via;dal;quist;ro}"
_BRANDS = [f"{_NAME}", f"{_NAME}", f"{_NAME} & {_NAME}", "{A;J;M;R}. " + _NAME]


def _market(base: Market, words: str, party: str, goods: str, services: str, **others: str) -> Market:
    """`party` is what follows the name of any company."""
    wares = {"goods": goods.split("\n"), "services": services.split("\n")}
    return replace(base, words=wording(words), dealers=[party], **wares, **others)


_ENGLISH = _market(
    UK,
    "Tax Invoice/Invoice/Sales Invoice/Bill|Invoice number/Invoice ID/No./Document no./Inv. ref|Date/Date of issue/Issued/Billing date|"
    "Pay by/Payment due/Due|Shipped/Dispatched on/Service date|Customer ID/Client ref./Customer no.|Order no./PO/Purchase order/Quote|"
    "Supplier/Sold by/Issued by|Customer/Invoice to/Sold to/To|Deliver to/Site|#/Line/No.|SKU/Part no./Code|Item/Product/Details/Description|"
    "Quantity/Qty/Units|UoM/Per|Price/Rate/Each/Unit cost|Tax/Tax rate|Total/Line total/Net/Ext. price|Net total/Sub-total/Total excl. tax|"
    "Tax/VAT at/Plus tax|Total/Grand total/Amount due/Total incl. tax|Balance forward|Page {} of {}/Sheet {} of {}|Discount {}%/Volume rebate ({}%)|"
    "Terms: net {} days./Please pay within {} days, quoting the invoice number.|Reverse charge applies./Prices are exempt from tax.",
    "{ Foods; Motors; Print; Garden Centre; Trading; Engineering;}{ Ltd; Limited; plc; LLP}|## {Station Road;High Street;Quay Lane}|{Leeds LS#;Bath BA#;Hove BN#} #{AB;QX;HP}",
    "Arabica beans {250;500;750} g, {whole;ground}|bag|9.50\nOlive oil {1;3;5} l|tin|21.00\nBrake pads, {front;rear}|set|46.00\nCompost|sack|5.20\n"
    "Flyers A{4;5;6}, printed on both sides, {135;170;250} gsm silk, folded and packed in hundreds|pack|31.00\nWiper blade {450;550;600} mm|ea|8.90\n"
    "Hose reel HR-{20;30;50} with wall bracket|ea|57.00\nOat milk {6;12} x 1 l|case|14.00\nPallet deposit|ea|12.00\nEngine oil {5W-30;10W-40}|l|7.80",
    "Labour|h|62.00\nBookkeeping, {January;June;October}|month|240.00\nWindow cleaning, floors 1 to {3;5}|visit|135.00\nCall-out charge|ea|45.00\n"
    "Design of the {spring;autumn} catalogue, with {2;3} rounds of corrections and print-ready files|job|1280.00\nTranslation of manual v{2.1;3.0}|h|48.00",
)
_MARKETS = [
    _ENGLISH,
    _ENGLISH,
    replace(
        US,
        words=_ENGLISH.words | {"tax": "Tax/Sales tax/State tax"},
        dealers=[
            "{ Foods; Auto Parts; Printing; Services;}{, Inc.; LLC; Corp.}|### {Main Street;Oak Blvd;5th Avenue}|{Reno, NV;Dayton, OH;Salem, OR} #####"
        ],
        goods=_ENGLISH.goods,
        services=_ENGLISH.services,
    ),
    _market(
        GERMANY,
        "Rechnung/Ausgangsrechnung|Rechnungsnummer/Beleg-Nr./Rechnung Nr./Nummer|Datum/Belegdatum/Ausgestellt am|Zahlbar bis/Fälligkeit|Leistungsdatum/Versandt am|"
        "Kundennummer/Debitor|Auftrag/Ihre Bestellung/Lieferschein|Lieferant/Aussteller|Kunde/Empfänger|Lieferung an|Nr./Pos|Artikelnr./Art.|Artikel/Leistung/Beschreibung|"
        "Anzahl/Anz./Menge|ME/Einh.|Preis/E-Preis/Stückpreis|MwSt./Steuer|Betrag/Summe/G-Preis|Nettobetrag/Zwischensumme|MwSt./zzgl. Umsatzsteuer|"
        "Gesamtbetrag/Endbetrag/Zu zahlen/Brutto|Übertrag|Blatt {} von {}|Nachlass {} %/Rabatt ({} %)|Bitte überweisen Sie den Betrag binnen {} Tagen.|Steuerfreie Lieferung.",
        "{ Feinkost; Kfz-Technik; Druck; Gartenbau;}{ GmbH; AG; GmbH & Co. KG; e.K.}|{Bahnhofstraße;Mühlweg;Am Hafen} ##|##### {Ulm;Trier;Bad Honnef}",
        "Kaffeebohnen {250;500;750} g, {ganz;gemahlen}|Btl.|9.50\nOlivenöl {1;3;5} l|Dose|21.00\nBremsbeläge {vorn;hinten}|Satz|46.00\nBlumenerde|Sack|5.20\n"
        "Faltblätter A{4;5;6}, beidseitig bedruckt, {135;170;250} g matt, gefalzt und gebündelt|VE|31.00\nWischerblatt {450;550;600} mm|St|8.90\n"
        "Schlauchtrommel HR-{20;30;50} mit Wandhalter|St|57.00\nHafermilch {6;12} x 1 l|Kt.|14.00\nPalettenpfand|St|12.00\nMotoröl {5W-30;10W-40}|l|7.80",
        "Arbeitszeit|h|62.00\nBuchführung {Januar;Juni}|Monat|240.00\nGlasreinigung, Etage 1 bis {3;5}|x|135.00\nAnfahrt|x|45.00\n"
        "Gestaltung des Katalogs mit {2;3} Korrekturläufen und Erstellung der Druckdaten|x|1280.00",
    ),
    _market(
        FRANCE,
        "Facture/Note d'honoraires|Numéro/N° de facture/Référence|Date/Émise le/Date d'émission|À régler avant le/Date limite|Expédié le|N° client|Devis/Bon de commande|"
        "Vendeur/Prestataire|Client/Destinataire|Livraison|Ligne|Code/Article|Libellé/Description/Prestation|Quantité/Qté|U.|Prix unitaire/Prix HT|Taux|Total HT/Montant|"
        "Sous-total/Net HT|TVA à/Montant TVA|Net à payer/Total à régler|À reporter|Page {} de {}|Rabais {} %|Règlement sous {} jours par virement.|Exonération de TVA.",
        "{ Traiteur; Automobiles; Impression;}{ SARL; SAS; SA}|## {rue Pasteur;boulevard Voltaire;chemin des Vignes}|##### {Tours;Pau;Saint-Malo}",
        "Café en {grains;poudre} {250;500;750} g|sac|9.50\nHuile d'olive {1;3;5} l|u|21.00\nPlaquettes de frein {avant;arrière}|jeu|46.00\nTerreau|sac|5.20\n"
        "Dépliants A{4;5;6} recto verso, papier couché {135;170;250} g, pliés et mis en paquets|lot|31.00\nBalai d'essuie-glace {450;550;600} mm|u|8.90\n"
        "Dévidoir HR-{20;30;50} avec support mural|u|57.00\nLait d'avoine {6;12} x 1 l|colis|14.00\nHuile moteur {5W-30;10W-40}|l|7.80",
        "Main-d'œuvre|h|62.00\nTenue de comptabilité, {janvier;juin}|mois|240.00\nDéplacement|u|45.00\n"
        "Maquette du catalogue avec {2;3} séries de corrections et fichiers prêts à imprimer|u|1280.00",
    ),
    _market(
        GERMANY,
        "Factura|Nº de factura/Número/Factura n.º|Fecha/Fecha de emisión|Vencimiento|Fecha de entrega|Cód. cliente|Pedido/Albarán|Emisor/Proveedor|Cliente/Facturar a|Enviar a|"
        "Nº|Código/Ref.|Concepto/Descripción|Cantidad/Uds.|Ud.|Precio/Precio unit.|% IVA|Importe/Total|Base imponible/Subtotal|IVA/Cuota IVA|Total factura/Total a pagar|"
        "Suma y sigue|Página {} de {}|Descuento {} %|Pago por transferencia a {} días.|Operación exenta de IVA.",
        "{ Alimentación; Talleres; Gráficas;}{, S.L.; S.A.; S.L.U.}|{Calle Mayor;Avda. del Puerto}, ##|##### {Sevilla;Gijón;Murcia}",
        "Café {molido;en grano} {250;500;750} g|ud|9.50\nAceite de oliva {1;3;5} l|lata|21.00\nPastillas de freno {delanteras;traseras}|jgo|46.00\nSustrato|saco|5.20\n"
        "Folletos A{4;5;6} a doble cara, papel estucado de {135;170;250} g, plegados y empaquetados|paq|31.00\nEscobilla {450;550;600} mm|ud|8.90\n"
        "Portamangueras HR-{20;30;50} con soporte|ud|57.00\nBebida de avena {6;12} x 1 l|caja|14.00\nAceite de motor {5W-30;10W-40}|l|7.80",
        "Mano de obra|h|62.00\nContabilidad de {enero;junio}|mes|240.00\nDesplazamiento|ud|45.00\n"
        "Diseño del catálogo con {2;3} rondas de correcciones y archivos listos para imprenta|ud|1280.00",
        name="es",
        months="enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
        rate="21",
        tax_id="CIF B########",
        bank="IBAN ES## #### #### #### #### ####",
    ),
    _market(
        GERMANY,
        "Fattura|Fattura n./Numero documento|Data/Data documento|Scadenza|Data consegna|Cod. cliente|Ordine/DDT|Fornitore/Mittente|Spett.le/Destinatario|Destinazione|"
        "Riga|Codice|Descrizione|Q.tà/Quantità|U.M.|Prezzo/Prezzo unit.|Aliq.|Importo/Totale|Imponibile|IVA/Imposta|Totale documento/Netto a pagare|"
        "Riporto|Pagina {} di {}|Sconto {}%|Bonifico bancario a {} giorni.|Operazione senza applicazione dell'IVA.",
        "{ Alimentari; Autoricambi; Grafica;}{ S.r.l.; S.p.A.; S.n.c.}|{Via Roma;Corso Italia} ##|##### {Parma (PR);Lecce (LE)}",
        "Caffè {macinato;in grani} {250;500;750} g|pz|9.50\nOlio d'oliva {1;3;5} l|pz|21.00\nPastiglie freno {anteriori;posteriori}|kit|46.00\nTerriccio|pz|5.20\n"
        "Pieghevoli A{4;5;6} fronte e retro, carta patinata da {135;170;250} g, piegati e confezionati|cf|31.00\nSpazzola {450;550;600} mm|pz|8.90\n"
        "Avvolgitubo HR-{20;30;50} con staffa|pz|57.00\nBevanda di avena {6;12} x 1 l|ct|14.00\nOlio motore {5W-30;10W-40}|l|7.80",
        "Manodopera|h|62.00\nContabilità di {gennaio;giugno}|mese|240.00\nDiritto di chiamata|nr|45.00\n"
        "Progetto del catalogo con {2;3} giri di bozze e file pronti per la stampa|nr|1280.00",
        name="it",
        months="gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
        rate="22",
        tax_id="P.IVA ###########",
        bank="IBAN IT## X### #### #### #### #### ###",
    ),
    _market(
        GERMANY,
        "Factuur|Factuurnummer/Factuurnr.|Factuurdatum/Datum|Vervaldatum|Leverdatum|Klantnummer/Debiteurnr.|Ordernummer/Uw referentie|Van|Aan/Factuuradres|Afleveradres|"
        "Nr.|Artikelnr.|Omschrijving|Aantal|Eenheid|Prijs/Stukprijs|Btw|Bedrag/Totaal|Subtotaal/Totaal excl. btw|Btw|Te betalen/Totaal incl. btw|"
        "Transport|Pagina {} van {}|Korting {}%|Graag betalen binnen {} dagen.|Btw verlegd.",
        "{ Horeca; Autobedrijf; Drukwerk;}{ B.V.; N.V.; V.O.F.}|{Kerkstraat;Havenweg} ##|#### {AB;KL} {Zwolle;Delft}",
        "Koffie {gemalen;bonen} {250;500;750} g|zak|9.50\nOlijfolie {1;3;5} l|blik|21.00\nRemblokken {voor;achter}|set|46.00\nPotgrond|zak|5.20\n"
        "Folders A{4;5;6}, dubbelzijdig bedrukt op {135;170;250} grams papier, gevouwen en gebundeld|pak|31.00\nWisserblad {450;550;600} mm|st|8.90\n"
        "Slanghaspel HR-{20;30;50} met muurbeugel|st|57.00\nHavermelk {6;12} x 1 l|doos|14.00\nMotorolie {5W-30;10W-40}|l|7.80",
        "Arbeidsloon|h|62.00\nBoekhouding {januari;juni}|mnd|240.00\nVoorrijkosten|st|45.00\n"
        "Ontwerp van de catalogus met {2;3} correctierondes en drukklare bestanden|st|1280.00",
        name="nl",
        months="januari februari maart april mei juni juli augustus september oktober november december",
        money="{symbol} {n}",
        rate="21",
        tax_id="KvK ########",
        bank="IBAN NL## BANK #### #### ##",
    ),
]
_DATES = ["{d:02}/{m:02}/{y}", "{d:02}-{m:02}-{y}", "{d} {month} {y}"]


def random_market(rng: Random) -> Market:
    market = rng.choice(_MARKETS)

    def party() -> list[str]:
        pattern = rng.choice(_BRANDS) + market.dealers[0]
        text = re.sub(r"\{(.*?)\}", lambda choice: rng.choice(choice[1].split(";")), pattern)
        name, address = re.sub("#", lambda _: str(rng.randint(1, 9)), text).split("|", 1)
        return [f"{name.upper() if rng.random() < 0.2 else name}|{address}"]

    return replace(
        market,
        words={key: rng.choice(synonyms.split("/")) for key, synonyms in market.words.items()},
        dates=[*(_DATES if market.name in ("es", "it", "nl") else market.dates), "{y}-{m:02}-{d:02}"],
        dealers=party(),
        firms=party(),
        customers=party(),
    )
