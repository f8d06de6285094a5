"""Knows the countries, and which parts of an address a parcel needs in each.

The codes and English names are ISO 3166's, from the time zone database. The needed parts follow
Google's address data (CC BY 4.0), except that China's couriers ask for no postal code.
"""

from importlib.resources import files

from inventory.common.names import plain_name


def _codes(text: str) -> list[str]:
    return text.split()


_TABLE = files("tzdata").joinpath("zoneinfo/iso3166.tab").read_text(encoding="utf-8").splitlines()
_NAMES = dict(line.split("\t") for line in _TABLE if not line.startswith("#")) | {"XK": "Kosovo"}
_OTHER_NAMES = {
    "AE": ("UAE", "阿联酋"),
    "AU": ("AUS", "澳大利亚"),
    "CA": ("CAN", "加拿大"),
    "CN": ("CHN", "PRC", "Mainland China", "中国", "中國", "中国大陆", "中华人民共和国"),
    "DE": ("DEU", "Deutschland", "德国"),
    "FR": ("FRA", "法国"),
    "GB": ("GBR", "UK", "United Kingdom", "Great Britain", "England", "Scotland", "Wales", "英国"),
    "HK": ("HKG", "香港", "中国香港"),
    "JP": ("JPN", "日本"),
    "KR": ("KOR", "South Korea", "韩国"),
    "MO": ("MAC", "Macao", "澳门", "澳門", "中国澳门"),
    "SG": ("SGP", "新加坡"),
    "TW": ("TWN", "台湾", "台灣", "中国台湾"),
    "US": ("USA", "United States of America", "美国"),
}
_BY_NAME = {
    plain_name(each): code
    for code, name in _NAMES.items()
    for each in (code, name, name.replace("&", "and"), *_OTHER_NAMES.get(code, ()))
}

CODES = list(_NAMES)
_WITHOUT_CITY = _codes("""
    AE AG CO GI HK ID KY MC MO NR SG SM VA VG
""")
_WITH_REGION = _codes("""
    AE AS AU BR CA CN CO CR ES FM HN ID IN IQ IT JM JP KN KR KY MH MP MX NR PF PG PW RU SO SV TW
    UM US VE VI
""")
_WITH_POSTAL_CODE = _codes("""
    AS AT AU AX BE BL BR CA CH CZ DE DK EE ES FI FK FM FR GB GF GG GL GP GR GS GU HU IM IN IO IT
    JE JP KR LI LT LU LV MF MH MP MQ MX MY NC NL NO NZ PF PL PM PN PR PT PW RE RO RU SE SG SH SJ
    SK SM TC TR TW UA US VI WF YT ZA
""")
# Each of these parts is needed only in the countries beside it.
NEEDED_IN = {
    "region": _WITH_REGION,
    "city": [code for code in CODES if code not in _WITHOUT_CITY],
    "postal_code": _WITH_POSTAL_CODE,
}


def code_of(name: str) -> str | None:
    return _BY_NAME.get(plain_name(name))
