"""Secrets that are known by their name: `password=…`, `--token …`, `**API key:** …`."""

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
_PASSWORD = re.compile(
    r"(?:pass(?:word|wd|phrase|code)|(?:db|pg|ssh|key|store|require|_)pass|_pwd|masterauth"
    r"|secret(?:_string)?)$"
)
_TOKEN = re.compile(
    r"(?:token|credentials?|(?:^|_)auth|authorization|secrets|key_base|key_data|^pass"
    r"|(?:api|access|secret|private|signing|encryption|account|master|license|app|auth)_?key)$"
)
_NOT_SECRET = re.compile(
    r"(?:^|_)(?:next|page|continuation|cancel|cancellation|bos|eos|pad|unk|max|per)_token$"
    r"|(?:^|_)(?:first|second|single|multi|one|two|old|render|should|must|tests?)_(?:pass|pwd)$"
    r"|^(?:is|has|use|no|skip|ask|show|require|needs|existing|forward|backward)_"
)
_KEY = re.compile(r"(?!.*(?:public|cache|idempotency|object|primary|partition|host)_).+_key")
_STAGE = re.compile(r"(?:_(?:prod|production|staging|dev|test|live|value|old|new|b|base))+$")

# One expression for each hint, since a fixed start is found many times faster than a choice.
_NAME_FROM = {hint: re.compile(hint + rb"[\w-]*") for hint in NAME_HINTS}
_SIGN = re.compile(
    r"""(?:\\?["']\]?)?[ \t]{0,16}"""
    r"""(?:(?:: ?|(?<= ))&?(?i:str|string) =|[:?]=|=>|=(?![=~])|:(?!:))[ \t]{0,16}"""
    r"""|[ ]{1,4}(?![-<>])"""
)
# What else can stand between a name and its value: prose, Markdown, a table, XML, a call.
_MENTION = re.compile(
    r"""(?: (?:[ ]for(?:[ ][\w@.'-]{1,40}){1,4}?)? [ ](?:is|was)(?:[ ]now)? | [ ]to )?
    (?: ["']?,?\s{1,24}"?[Vv]alue"?[ ]?[:=][ ]?["']?  # {"name": "DB_PASSWORD", "value": "…"}
      | [ ](?:--value|--body|-b)[ =]["']?
      | ["'],[ ]?["'] | \(["']                        # define("DB_PASSWORD", "…"), setPassword("…")
      | :[ ][|>]-?\s{1,24}                            # a block in YAML
      | >(?=[^\s<]{1,512}</)
      | [ \t*`:|]{1,12}["']?
    )(?P<value>[^\s"'`<\\]{6,512})""",
    re.VERBOSE,
)
_LIKE_A_PASSWORD = re.compile(
    r"""(?! .*[/=,(\[{] | [$-]                           # a path, code or an option
          | .*\.[a-z]{1,4}(?::\d+)*$                     # a file
          | [A-Z\d]+_[A-Z\d_]+$ | [a-z\d.]+_[a-z\d_]+$   # a variable
          | \d+[.+-] | (?i:sha|argon|pbkdf|base|utf|oauth|aes|rfc)-?\d
        ).*(?:\d|[!@\#%]\w).*""",
    re.VERBOSE,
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
    r"|[~^]\d+\.[\w.-]+|\.\*.*|[~.]/[\w./-]+|/[\w/-]+\.(?:json|pem|key)"  # a version, a file
    r"|(?i:none|null|nil|undefined|true|false|yes|no|on|off|required|optional|include|same-origin"
    r"|enabled|disabled|oauth2"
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
    return "key" if _KEY.fullmatch(words) else None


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
        in_words = lowered.endswith((b"api key", b"access key", b"secret key"), 0, position)
        if (kind := "key" if in_words else secret_kind(name)) and (
            span := _assigned(text, position, name, kind) or _mentioned(text, position, name, kind)
        ):
            yield span
            position = span[1]


def _mentioned(text: str, name_end: int, name: str, kind: Kind) -> Span | None:
    """No sign says that a value follows, so it has to look like a secret."""
    if not (found := _MENTION.match(text, name_end)):
        return None
    value, start = found["value"].rstrip(".,:;?)]}*|"), found.start("value")
    if _RANDOM.fullmatch(value) or (
        (kind == "password" or (kind == "token" and name.isupper() and "_" in name))
        and _LIKE_A_PASSWORD.fullmatch(value)
    ):
        return start, start + len(value)
    return None


def _assigned(text: str, name_end: int, name: str, kind: Kind) -> Span | None:
    if not (signed := _SIGN.match(text, name_end)):
        return None
    sign, start = signed[0], signed.end()
    if sign.isspace() and not name.startswith("--"):
        if "_" not in name or text.endswith(f"/{name}", 0, name_end):
            return None  # prose, or a path
    elif name == "PASS" and ":" in sign:
        return None  # a test's verdict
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
