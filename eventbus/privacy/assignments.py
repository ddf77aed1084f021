"""Secrets that are known by their name: `password=…`, `"api_key": "…"`, `--token …`."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

from eventbus.privacy.patterns import Span

#: Every secret name holds one of these.
NAME_HINTS = (b"pass", b"pwd", b"secret", b"token", b"key", b"auth", b"credential")

#: A password can be any word, a token is not short, and a mere key must look random to count.
Kind = Literal["password", "token", "key"]

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORD = re.compile(r"(?:pass(?:word|wd|phrase)|requirepass|masterauth|secret|_pwd|_pass)$")
_TOKEN = re.compile(
    r"(?:token|credentials?|(?:^|_)auth|authorization|secrets|key_base|key_data"
    r"|(?:api|access|secret|private|signing|encryption|account|master|license|app|auth)_?key)$"
)
_NOT_SECRET = re.compile(
    r"(?:^|_)(?:next|page|continuation|cancel|cancellation|bos|eos|pad|unk|max|per)_token$"
    r"|(?:^|_)(?:first|second|single|multi|one|two|old|render|should|must|tests?)_(?:pass|pwd)$"
    r"|^(?:is|has|use|no|ask|show|require|needs)_"
)
_STAGE = re.compile(r"(?:_(?:prod|production|staging|dev|test|live|value|old|new|b|base))+$")

# One expression for each hint, since a fixed start is found many times faster than a choice.
_NAME_FROM = {hint: re.compile(hint + rb"[\w-]*") for hint in NAME_HINTS}
_SIGN = re.compile(
    r"""(?:\\?["']\]?)?[ \t]{0,16}(?::[ ]?str[ ]=|:=|=>|=(?![=~])|:(?!:))[ \t]{0,16}"""
    r"""|[ ]{1,4}(?![-<>])"""
)
_NAME_BACKWARDS = re.compile(r"[\w-]*", re.ASCII)
_QUOTED = re.compile(
    r"""[bru]?(?:\\"((?:[^\\\n]|\\(?!"))*+)|"{3}([^"]*+)|"((?:[^"\\\n]|\\.)*+)|'([^'\n]*+))"""
)
_BARE = re.compile(r"""(?:[^\s"'`;|&\\]|&(?!&|\s|[\w.-]{1,40}=)|\\(?![nr"\s]))++""")
_CALL = re.compile(r"[A-Za-z_][\w.:?!]{0,80}[(\[<](?!redacted\])|[(\[{](?!redacted\])|f[\"']")
_PLAIN_CALL = re.compile(r"""[\w.]{0,80}[(\[]["')]|\{""")  # code even after `NAME=`
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z0-9]{16})[\w+/=:.-]{20,}")
_STAND_IN = re.compile(
    r"\$[A-Za-z_]\w*|\$\d|\$[{(].*|\{.*\}|<.*>|%\(?\w*[)%]?s?|[*.…xX]+|\W|\[redacted\]"
    r"|(?i:none|null|nil|undefined|true|false|yes|no|on|off|required|optional|include"
    r"|basic|bearer ?(?:\$?\{\w*\})?|value|str|string|bytes|int|bool|boolean|any|text|secret_?str)"
)
_VARIABLE = re.compile(r"[*&]?[A-Za-z_]+(?:(?:\??\.|->|::)[A-Za-z_]+)*[.!?:]?")
_PROSE = ("to", "and", "or", "option", "flag", "argument")
_LONGEST_CODE = 128  # a longer value is secret, which also means that it is read only once


@lru_cache(maxsize=1024)
def secret_kind(name: str) -> Kind | None:
    """What a variable, key or option of this name holds, if that is a secret."""
    words = "_".join(_WORDS.findall(name)).lower()
    if _NOT_SECRET.search(words):
        return None
    for candidate in (words, _STAGE.sub("", words)):
        if _PASSWORD.search(candidate) or name == "Pwd":
            return "password"
        if _TOKEN.search(candidate):
            return "token"
    return "key" if name.endswith("_KEY") and "public" not in words else None


def is_secret_value(value: str, kind: Kind) -> bool:
    """False for what only stands for a secret, such as `$TOKEN`, `<password>` or `None`."""
    if len(value) > _LONGEST_CODE:
        return True
    if kind == "key":
        return _RANDOM.fullmatch(value) is not None
    shortest = 1 if kind == "password" else 6
    return len(value) >= shortest and not _STAND_IN.fullmatch(value)


def named_secrets(text: str, lowered: bytes, hint: bytes) -> Iterator[Span]:
    """The values of names that hold `hint`. `lowered` has one byte for each character of `text`."""
    position = 0
    while found := _NAME_FROM[hint].search(lowered, position):
        position = found.end()
        backwards = _NAME_BACKWARDS.match(text[max(position - 80, 0) : position][::-1])
        name = backwards[0][::-1] if backwards else ""
        if (kind := secret_kind(name)) and (span := _assigned(text, position, name, kind)):
            yield span
            position = span[1]


def _assigned(text: str, name_end: int, name: str, kind: Kind) -> Span | None:
    if not (signed := _SIGN.match(text, name_end)):
        return None
    sign, start = signed[0], signed.end()
    if sign.isspace() and not name.startswith("--") and "_" not in name:
        return None  # prose
    if quoted := _QUOTED.match(text, start):
        group = quoted.lastindex or 0
        # In `input("Password: ")` the quote closes a string, and opens none.
        closes = quoted[group][:1] in (")", ",", " ", ";") and not sign.startswith(("'", '"'))
        if not closes and is_secret_value(quoted[group], kind):
            return quoted.span(group)
        return None
    call = _PLAIN_CALL if name.isupper() and sign == "=" else _CALL
    if call.match(text, start) or not (bare := _BARE.match(text, start)):
        return None
    value = bare[0].rstrip(",)}:")
    if not is_secret_value(value, kind):
        return None
    end = start + len(value)
    if len(value) <= _LONGEST_CODE and _reads_as_code(name, sign, value, text[end : end + 1], kind):
        return None
    return start, end


def _reads_as_code(name: str, sign: str, value: str, following: str, kind: Kind) -> bool:
    """Whether an unquoted value is a variable or a word of prose."""
    if name.startswith("--"):
        return sign.isspace() and value.removesuffix("s") in _PROSE
    if sign.isspace():  # `aws configure set aws_secret_access_key …`
        return len(value) < 16 or not value.replace("/", "").replace("+", "").isalnum()
    if name.isupper() and sign == "=":
        return False
    if not _VARIABLE.fullmatch(value):
        return False
    if following in (",", ")", "}") or value.lower() in name.lower():
        return True
    if not value.isalpha():
        return sign != "=" or "." in value or secret_kind(value) is not None
    return sign != "=" and (kind == "token" or following not in ("", "\r", "\n"))
