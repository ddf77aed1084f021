"""Secrets that are known by their own shape, or by the syntax around them.

Every pattern must run in linear time: a repeat is bounded, or it ends the match, or a
look-behind keeps it from being tried again inside the run of characters that it just read.
"""

import re
from collections.abc import Iterator
from functools import cached_property

Span = tuple[int, int]


class Pattern:
    """A regular expression whose last matching group, or else whole match, is the secret.

    It runs only on text that, in lower case, holds one of its `hints`.
    """

    def __init__(self, hints: str, source: str) -> None:
        self.hints, self._source = hints.encode().split(), source

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self._source, re.ASCII)

    def spans(self, text: str) -> Iterator[Span]:
        return (found.span(found.lastindex or 0) for found in self._compiled.finditer(text))


def _token(hints: str, source: str) -> Pattern:
    # A token starts a word, so `task-…` holds no `sk-…`. An escape or a colour code may lead it.
    return Pattern(hints, rf"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]|[\[\d]m)|(?<=%\w\w))(?:{source})")


#: Each of the `TOKENS` holds an unbroken run of this many letters, digits, `-`, `_` and `.`.
TOKEN_RUN = 20

# Lengths are minimums, because vendors lengthen their tokens.
TOKENS = (
    _token("sk-", r"sk-(?:ant|proj|svcacct|admin|or)-[\w-]{16,}|sk-[A-Za-z0-9]{20}[\w-]*"),
    _token("ghp_ gho_ ghu_ ghr_ github_pat_", r"(?:gh[pour]|github_pat)_\w{20,}"),
    _token("ghs_", r"ghs_[\w-]{20,}(?:\.[\w-]+)*"),
    _token("glpat- glrt- gldt-", r"gl(?:pat|rt|dt)-[\w-]{20,}(?:\.[\w-]+)*"),
    _token("akia asia", r"A[KS]IA[A-Z0-9]{16,}"),
    _token("absk bedrock-api", r"(?:ABSK|bedrock-api-key-)[\w+/=-]{40,}"),
    _token("aiza gocspx-", r"AIza[\w-]{35,}|GOCSPX-[\w-]{20,}"),
    _token("ya29.", r"ya29\.[\w.-]{20,}"),
    _token("q~", r"[\w~.-]{3}\dQ~[\w~.-]{31,}"),  # Azure
    _token("xox xapp-", r"(?:xox[abeprs]-|xoxe\.|xapp-)[\w.-]{15,}"),
    _token("k_live_ k_test_", r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}"),
    _token("npm_ hf_", r"(?:npm|hf)_[A-Za-z0-9]{30,}"),
    _token("pypi-age", r"pypi-AgE[\w-]{40,}"),
    _token("sg.", r"SG\.[\w-]{16,64}\.[\w-]{30,}"),
    _token("sk dapi shpat_ dop_v1_", r"(?:SK|dapi|shpat_|dop_v1_)[0-9a-f]{32,}"),
    _token("hvs. hvb. ops_eyj", r"(?:hv[sb]\.|ops_eyJ)[\w+/=-]{24,}"),
    _token("age-secret", r"AGE-SECRET-KEY-1[A-Z0-9]{20,}"),
    _token("gsk_ xai- pplx- r8_", r"(?:gsk_|xai-|pplx-|r8_)[A-Za-z0-9]{36,}"),
    _token("lin_api_ ntn_ glsa_", r"(?:lin_api|ntn|glsa)_[A-Za-z0-9]{32}\w*"),
    _token("sb_secret_ dckr_pat_", r"(?:sb_secret|dckr_pat)_[\w-]{24,}"),
    _token("tskey-", r"tskey-[a-z]{3,8}-[\w-]{24,}"),
    _token("atatt3 sntrys_", r"(?:ATATT3|sntrys_eyJ)[\w+/=-]{30,}"),
    Pattern(":a", r"(?<=\d{6}):(A[\w-]{34,})"),  # Telegram
    _token("eyj", r"eyJ[\w-]{8,512}+\.eyJ[\w-]{8,}(?:\.[\w-]*)?"),  # JWT
)

_WORD = r"""(?:"([^"\n]+)|'([^'\n]+)|([^\s"';|&]+))"""
_ARGUMENT = rf"""(?!["']?\$[A-Za-z_{{(]|\d+:\d+\b){_WORD}"""  # but no variable, nor Docker's ports


def _option(hints: str, program: str, option: str) -> Pattern:
    """The value of an option that is a password only for this program."""
    return Pattern(
        hints, rf"\b(?:{program})(?=\s)(?:[^\n|;&]|(?<=\\)\n){{0,400}}?\s(?:{option}){_ARGUMENT}"
    )


CONTEXTS = (
    # To the END line, or to the end of the text if that was cut off.
    Pattern(
        "key",
        r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,9}-----(?![\"'`])"
        r"(?s:.*?)(?:-----END [A-Z0-9 ]{0,50}-----|\Z)",
    ),
    Pattern(
        "://",
        r"://[^\s:/\"'\[]{0,256}+:(?!\$\{|\$[A-Z_]+@|[{<]|\d{1,5}(?:/|\?\w+=))"
        r"([^\s/\"]{1,2048}|[\w+/=]{1,256}(?<!/))@",
    ),
    Pattern("://", r"://(?![a-z._-]+@)([\w.~%-]{20,2048}+)@"),  # a token as the user name
    Pattern("://", r"[?&](?:sig|[Ss]ignature|X-(?:Amz|Goog)-Signature|key)=([\w%+/=.~-]{16,})"),
    _token("whsec_", r"whsec_[\w+/=]{20,}"),  # not among the TOKENS: a slash can break its run
    Pattern("hooks.slack", r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/-]{8,})"),
    Pattern("webhooks/", r"discord(?:app)?\.com/api/(?:v\d\d?/)?webhooks/(\d+/[\w-]+)"),
    Pattern(
        "authorization",
        r"(?i)authorization\\?[\"']?\]?[ \t]{0,8}[:=][ \t]{0,8}\\?[\"']?"
        r"(?:(?:basic|bearer|token|bot|negotiate|ntlm|api-?key) {1,8}([\w+/=.~:|-]+)"
        r"|(?:digest|oauth|aws4-hmac-sha256) (\w{1,32}=[^\r\n']+))",
    ),
    Pattern("bearer", r"\b[Bb]earer (?=[\w+/=.~-]{0,40}\d)([\w+/=.~-]{12,})"),
    Pattern("cookie", r"(?i)cookie\\?[\"']?: {0,8}\\?[\"']?([\w.-]{1,64}=(?!\$)[^\r\n\"'\\]+)"),
    Pattern(
        "password passphrase",
        r"(?i)pass(?:word|phrase) is:? [\"'`]?(?=[a-z_!@#-]{0,32}\d)([^\s\"'`]{6,})",
    ),
    Pattern("login", r"\blogin\s{1,8}\S{1,128}\s{1,8}password[ \t]{1,8}(\S+)[ \t\r]*+(?m:$)"),
    Pattern("<password>", r"(?i)<password>(?!\$)([^<\s]{1,256})</"),
    Pattern(
        "password identified",
        r"\b(?i:identified (?:with \w{1,40} )?by|password) '(?!\$)([^'\n]{1,256})'",
    ),
    # Piped to a program that asks for one.
    Pattern(
        "sudo passw",
        rf"\b(?:echo(?: -n)?|printf(?: '?%s'?)?) (?=[^\n|]{{1,256}}\| ?"
        rf"(?:sudo -k?S|(?:sudo )?chpasswd|[^\n|;&]{{0,200}}--password-stdin)){_ARGUMENT}",
    ),
    _option("sql", "sqlcmd", "-P ?"),
    _option("htpasswd", "htpasswd", r"-[a-zA-Z]{0,4}b[a-zA-Z]{0,4} \S{1,256} \S{1,128} "),
    _option("__token__", "twine", "-p "),
    _option("curl", "curl", r"""(?:-b|--cookie) (?=["']?[\w.-]{1,64}=)"""),
    Pattern("curl", r"""\s(?:-u|--user) ["']?([\w-]{20,256}+):["']?(?!\S)"""),  # a key as the user
    _option("mysql mariadb", r"mysql[a-z]{0,8}|mariadb(?:-dump)?", "-p"),
    _option("curl", "curl", r"(?:-[a-zA-Z]{0,4}[uU] ?|--(?:proxy-)?user[ =])[^\s:\"']{0,128}:"),
    Pattern("curl", r"""\s(?:-u ?|--user[ =])(["'])[^\s:"']{0,128}:(?!\$)([^"'\n]{1,256})\1"""),
    _option("sshpass", "sshpass", "-p ?"),
    _option("login", r"(?:docker|podman|az|oc|registry) login", "-p[ =]"),
    _option("-cli", r"(?:redis|valkey)-cli", "-a |(?:AUTH|auth) "),
    _option("mongo", r"mongo(?:sh|dump|restore)?", "-p "),
    _option("pass:", "openssl", r"-pass(?:in|out)? pass:"),
)
