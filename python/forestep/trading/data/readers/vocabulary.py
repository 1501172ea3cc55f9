"""The names that the columns of a table of bars go by. In each list, earlier names win."""

from forestep.tables import TIME_WORDS, Vocabulary, words

PRICES = ("open", "high", "low", "close")
QUOTES = ("spread", "bid", "ask", "ask_open", "ask_close")
NOT_VALUES = ("time", "date", "symbol", "series", "currency")
END_TIMES = ("closetime", "timeclose", "endtime", "timeperiodend", "barend", "barendtime", "eob")
"""Names that say that a bar is stamped at its end."""


def _price(name: str, others: str) -> tuple[str, ...]:
    """A price's English spellings, then its other names, then the bid's and the mid's."""
    forms = "{0}, {0} price, price {0}, px {0}, {0} px, {0} prc, day {0}, daily {0}, {0} value, s dq {0}, {0} 1"
    quotes = "bid {0}, {0} bid, bid {1}, mid {0}, {0} mid, mid {1}, {1}"
    return words(f"{forms.format(name)}, {others}, {quotes.format(name, name[0])}")


def _adjusted(name: str) -> tuple[str, ...]:
    forms = (
        "adj {0}, adjusted {0}, {0} adj, {0} adjusted, adj {0} price, adjustment {0}, s dq adj {0}"
    )
    return words(forms.format(name))


BAR_WORDS: Vocabulary = {
    **TIME_WORDS,
    "open": _price(
        "open",
        """opening, opening price, opn pric, first, first price, eröffnung, eroeffnung, eröffnungskurs, erster,
        ouverture, ouv, premier, apertura, abertura, openingskoers, öppning, öppningskurs, öppen,
        åbning, åpning, avaus, otwarcie, kurs otwarcia, otevření, nyitó, açılış, pembukaan, mở,
        mở cửa, giá mở cửa, открытие, откр, цена открытия, άνοιγμα, افتتاح, פתיחה, ราคาเปิด, 开盘,
        开盘价, 開盤, 開盤價, 今开, 开市, 開市, 始値, 시가""",
    ),
    "high": _price(
        "high",
        """highest, highest price, hgh pric, ask hi, hi, max, maximum, max price, hoch, höchst, höchstkurs, tageshoch,
        plus haut, haut, máximo, máxima, máx, massimo, hoog, hoogste, högsta, högst, høj, høy,
        ylin, najwyższy, maksimum, kurs maksymalny, yüksek, en yüksek, tertinggi, cao, cao nhất,
        giá cao nhất, максимум, макс, υψηλό, أعلى, גבוה, ราคาสูงสุด, 最高, 最高价, 最高價, 高, 高値, 고가""",
    ),
    "low": _price(
        "low",
        """lowest, lowest price, lw pric, bid lo, lo, min, minimum, min price, tief, tiefst, tiefstkurs, tagestief,
        plus bas, bas, mínimo, mínima, laag, laagste, lägsta, lägst, lav, alin, najniższy,
        kurs minimalny, düşük, en düşük, terendah, thấp, thấp nhất, giá thấp nhất, минимум, мин,
        χαμηλό, أدنى, נמוך, ราคาต่ำสุด, 最低, 最低价, 最低價, 低, 安値, 저가""",
    ),
    "close": _price(
        "close",
        """closing, closing price, cls pric, trdprc 1, prc, close/last, last, last price, px last, ltp, last traded price,
        schlusskurs, schluss, letzter, zuletzt, clôture, fermeture, dernier, cierre, fechamento,
        fecho, chiusura, último, slot, slotkoers, laatste, stängning, stängningskurs, senaste,
        slutkurs, lukkekurs, siste, päätös, viimeisin, zamknięcie, kurs zamknięcia, ostatnio, záró,
        kapanış, şimdi, penutupan, terakhir, đóng cửa, giá đóng cửa, lần cuối, закрытие,
        цена закрытия, κλείσιμο, τελευταία, إغلاق, اخر سعر, סגירה, ราคาปิด, 收盘, 收盘价, 收盤,
        收盤價, 收市, 終値, 종가, settle, settlement, settlement price, price, kurs, cours, precio,
        preço, prezzo, koers, цена, trade price, 成交价, 最新价, close close price*""",
    ),
    # Shares come before words that some vendors use for turnover.
    "volume": words(
        """stück, stuecke, stücke, volume, vol, total volume, volume traded, traded volume,
        trade volume, base volume, volume from, px volume, shares traded, no of shares,
        number of shares,
        total traded quantity, tottrdqty, ttl tradg vol, acvol uns, s dq volume, real volume, quantity, qty, volumen, volumi, volym, volum,
        wolumen, objem, hacim, hac, khối lượng, kl, объём, 成交量, 成交股數, 交易量, 出来高, 거래량,
        v, volume*"""
    ),
    "tick_volume": words("tickvol, tick volume, tick qty, ticks"),
    "symbol": words(
        """symbol, ticker, ticker symbol, tckr symb, s info windcode, ts code, sym, instrument, pair, stock code, secid, code,
        stock, asset, security, isin, símbolo, simbolo, symbole, тикер, 股票代码, 证券代码,
        代码, 代碼, 證券代號, 銘柄コード, コード, 종목코드, name, 名称"""
    ),
    # What tells apart the instruments that share a symbol.
    "series": words(
        """scty srs, instrument id, permno, exchange, expiry, expiry dt, xpry dt, expiration,
        strike, strike pr, strk pric, option type, option typ, optn tp"""
    ),
    "currency": words("ccy, curr, currency code, währung, devise, moneda, valuta, валюта, 币种"),
    "adj_open": _adjusted("open"),
    "adj_high": _adjusted("high"),
    "adj_low": _adjusted("low"),
    "adj_close": _adjusted("close")
    + words(
        "adjusted, cierre ajustado, fechamento ajustado, 复权收盘价, 調整後終値, 수정종가, adj close adjusted*"
    ),
    "raw_close": words("unadjusted close, close unadj"),
    "adj_volume": _adjusted("volume"),
    "adj_factor": words("adjustment factor, s dq adj factor, 复权因子"),
    "adj_divisor": words("cfacpr"),
    "dividend": words("dividends, ex dividend, dividend amount, div cash, dividende, dividendo"),
    "split": words("splits, stock splits, split ratio, split coefficient, split factor"),
    "spread": (),
    "bid": words("bid price, best bid, best bid price, bid px, bid px 00, bid price 1"),
    "ask": words("ask price, best ask, best ask price, ask px, ask px 00, ask price 1, offer"),
    "ask_open": words("open ask, ask o"),
    "ask_close": words("close ask, ask c"),
}
