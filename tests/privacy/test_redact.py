import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventbus.privacy.redact import REDACTED, Redactor
from tests.privacy.samples import GITHUB, MIXED, PRIVATE_KEY, TOKENS

redactor = Redactor()
redact = redactor.redact

# «…» marks what must go.
IN_CONTEXT = r"""
export DB_PASSWORD=«swordfish» && ./migrate
PGPASSWORD=«p@ss(w)0rd!» psql; echo done
POSTGRES_PASSWORD=«mysecretpassword»
DB_PASSWORD=«Summer(2026)x»
DB_PASSWORD=«[x9!kq»
MYSQL_PWD='«two words»' mysql
GITHUB_TOKEN_PROD=«abcdefgh»
AWS_SECRET_ACCESS_KEY=«wJalrXUtnFEMI/K7MDENG/bPxRfiCYzzzzzzzzzz»
aws configure set aws_secret_access_key «wJalrXUtnFEMI/K7MDENG/bPxRfiCYzzzzzzzzzz»
SECRET_KEY_BASE=«0f3a9c0f3a9c»
STRIPE_KEY=«a1B2c3D4e5F6g7H8i9J0k1»
password=«swordfish»
password=«correct-horse»
password=«correct_horse»
password: «swordfish»
password = «hunter2»
db.password = "«it's \"odd\"»"
password: str = "«hunter2»"
config["api_key"] = '«abcdef123»'
{"user": "ann", "password": "«hunter2»", "apiKey":"«abcdefgh»"}
curl -d "{\"client_secret\": \"«hunter2»\"}" localhost
:password => "«hunter2»"
connect(host="db", password="«пароль»")
Server=db;Uid=ann;Pwd=«hunter2»;Pooling=true
AccountName=shop;AccountKey=«a1B2c3D4+/e5F6==»;EndpointSuffix=example
//registry.example/:_authToken=«0a1b2c3d-0a1b»
deploy --token «abcdefgh» --verbose
deploy --db-password=«swordfish» --verbose
deploy --api-key "«abcdefgh»"
java -Dtrust.storePassword=«changeit» -jar a.jar
curl -H "Authorization: Bearer «abcdefgh»" localhost
curl -H 'authorization: Basic «YW5uOmh1bnRlcjI=»'
curl -H "Authorization: «0a1b2c3d4e5f»"
{"Authorization": "«Token abcdefgh»"}
curl -H "X-Api-Key: «0a1b2c3d4e5f»" localhost
curl -H "Cookie: «sid=abc; theme=dark»" localhost
sent Bearer «a1B2c3D4e5F6g7H8» twice
curl -sS -u ann:«hunter2» localhost
curl localhost --user "ann:«two words»"
mysql -u root -p«hunter2» shop
mysqldump -h db -p'«two words»' shop
sshpass -p «hunter2» ssh db
docker login -u ann -p «hunter2» registry.example
redis-cli -h db -a «hunter2» ping
openssl rsa -passin pass:«hunter2»
psql postgres://ann:«p@ss:w0rd»@db:5432/shop
redis://:«hunter2»@127.0.0.1:6379/0
git clone https://«a1B2c3D4e5F6g7H8i9J0k1»@git.example/shop
https://api.example/v1?access_token=«abcdefgh»&page=2
https://flow.example/invoke?sv=1.0&sig=«a1B2c3D4e5F6g7H8i9J0»&sp=run
https://hooks.slack.com/services/«T000/B000/XXXXXXXX»
https://discord.com/api/webhooks/«1234/abc-DEF»?wait=true
https://api.telegram.org/bot123456789:«AAa1B2c3D4e5F6g7H8i9J0a1B2c3D4e5F6g»/getMe
machine git.example login ann password «swordfish»
CREATE USER ann IDENTIFIED BY '«swordfish»';
<password>«swordfish»</password>
my password is «hunter2» if you need it
my password is «493_817»
use the password «hunter2» to log in
the password for the admin user is «Tr0ub4dor&3»
I set the password to "«hunter2»"
**Password:** «hun*ter;2»
- **Password**: `«p@ssword!»`
| password | «hunter2» |
The token is `«a1B2c3D4e5F6g7H8i9J0k1»`.
Secret Access Key: «wJalrXUtnFEMI/K7MDENG/bPxRfiCYzzzzzzzzzz»
my API key is «a1B2c3D4e5F6g7H8i9J0k1»
git config --global github.token «a1B2c3D4e5F6g7H8i9J0k1»
gh secret set API_TOKEN --body "«hunter2»"
aws ssm put-parameter --name /db/password --value «hunter2»
{"Name": "db", "SecretString": "«swordfish»"}
{"name": "DB_PASSWORD", "value": "«hunter2»"}
<apiKey>«a1B2c3D4e5F6g7H8i9J0k1»</apiKey>
ENV DB_PASSWORD «hunter2»
define('DB_PASSWORD', '«hunter2»');
user.setPassword("«hunter2»")
const password: string = "«swordfish»"
const stripeKey = "«a1B2c3D4e5F6g7H8i9J0k1»"
Ocp-Apim-Subscription-Key: «a1B2c3D4e5F6g7H8i9J0k1»
PASS=«swordfish» DBPASS=«swordfish» ./run
auth: { user: 'ann', pass: '«swordfish»' }
keytool -list -storepass «hunter2»
echo «swordfish» | sudo -S apt install jq
echo "«two words»" | docker login -u ann --password-stdin
sqlcmd -S db -U sa -P '«swordfish»'
htpasswd -bc .htpasswd ann «swordfish»
curl -b "«sid=abc»" -u «a1B2c3D4e5F6g7H8i9J0k1»: localhost
postgres://ann:«a1B2/c3+D4==»@db/shop
alter user ann identified with mysql_native_password by '«swordfish»';
""".strip().split("\n")

HARMLESS = r"""
password = getpass.getpass("Password: ")
password = input("Password: ").strip() + "!"
def login(user: str, password: str, token: str | None = None) -> Token:
connect(password=password, token=access, secret=self.secret)
token = tokens[0]
token = next_token
self.api_key = api_key
const token = await fetchToken();
api_key = os.environ["API_KEY"]
if password == other or token != expected:
max_tokens=100000, input_tokens: 1200000
next_page_token = "a1B2c3D4e5F6"
Wrong password: try again
Unexpected token: identifier
the token expired, and the password was reset
export TOKEN=$GITHUB_TOKEN PASSWORD="${PASSWORD}" SECRET=$(cat secret.txt)
password: ${{ secrets.PASSWORD }}
api_key: <your key>
PASSWORD_FILE=/run/secrets/db TOKEN_URL=https://example.org/oauth/token
PWD=/home/dev/shop OLDPWD=/home/dev
docker login --password-stdin registry.example
use the --password option
mysql -u root -p shop
mkdir -p build && ssh -p 2222 db && docker run -u 1000:1000 -p 80:80 shop
curl -u "$USER:$PASSWORD" localhost
curl -H "Authorization: Bearer $TOKEN" localhost
http://localhost:8080/users/@ann ssh://git@git.example:22/shop
postgres://ann:${PASSWORD}@db/shop
task-a1B2c3D4e5F6g7H8i9J0k1L2 risk-assessment-for-the-whole-project
commit 9fceb02d0ae598e95dc970b74767f19372d61af8 016758ed-bb3b-4ad8-85da-2be69dfe8eeb
--- PASS: TestCartTotal (0.00s)
tests/test_auth.py::test_password PASSED
12 passed, bypass=enabled, author: "Somebody", primary_key="order_id", sort_key=created
if line.startswith("-----BEGIN PRIVATE KEY-----"): parse(line)
src/auth/token.py:120: error
**Auth:** `src/auth.py` checks the **token**: `verify_jwt()`
The password is hashed, see `password` in `models.py:120`. Password: `user.password_v2`
Move each password to argon2id, and the secret to AES-256
required = ["DB_PASSWORD", "S3_BUCKET"]
"jsonwebtoken": "^9.0.2", credentials: 'same-origin', AUTH=enabled
GOOGLE_APPLICATION_CREDENTIALS=/home/dev/key.json ssh --private-key ~/.ssh/id_rsa
cache_key = "9fceb02d0ae598e95dc970b74767f19372d61af8"
pytest tests/test_password tests/integration
docker run --name mongo -p 27017:27017 mongo
https://example.org:8080?email=ann@example.org https://example.org:443/@scope/name
echo $TOKEN | docker login --password-stdin; echo done | sudo tee log
PASS: test_total2
""".strip().split("\n")


@pytest.mark.parametrize("token", TOKENS, ids=lambda token: token[:8])
def test_a_known_token_goes_whole(token):
    for template in ("{}", "use {}, then", 'x="{}"', r"one\n{} two", "\x1b[32m{}\x1b[0m", "é{}é"):
        text = template.format(token)
        assert redact(text) == template.format(REDACTED)
        assert redactor.glance(json.dumps(text).encode()) is not None


@pytest.mark.parametrize("marked", IN_CONTEXT)
def test_a_secret_in_context_goes_and_the_rest_stays(marked):
    pieces = marked.replace("»", "«").split("«")
    expected = REDACTED.join(pieces[::2])
    for before, after in (("", ""), ("één\r\n", "\r\ntwee")):
        assert redact(before + "".join(pieces) + after) == before + expected + after
    assert redact(expected) == expected


@pytest.mark.parametrize("text", HARMLESS)
def test_ordinary_code_and_prose_stay(text):
    assert redact(text) == text


@pytest.mark.parametrize("text", ["- name: DB_PASSWORD\n  value: {}", "password: |\n  {}\n"])
def test_a_value_on_the_next_line_goes(text):
    assert redact(text.format("hunter2")) == text.format(REDACTED)


def test_a_private_key_goes_to_its_end_or_to_the_end_of_the_text():
    assert redact(f"a\n{PRIVATE_KEY}\nb") == f"a\n{REDACTED}\nb"
    assert redact(f"a\n{PRIVATE_KEY[:500]}") == f"a\n{REDACTED}"


def test_own_patterns_remove_the_match_or_its_secret_group():
    own = Redactor([r"ACME-\d+", r"pin (?P<secret>\d{4})", r"z*", "red"])
    once = own.redact("ACME-12 has pin 1234")
    assert once == own.redact(once) == f"{REDACTED} has pin {REDACTED}"


def test_the_parts_of_a_configured_url_go_on_their_own():
    url = "https://ann:p%40ssword@chat.example/hooks/Zq81hTT0pLm?code=k7Yw2mmP9x&wait=true"
    own = Redactor(literals=[url, "Bearer plainword\n", "https://example.org/events", "", "abc"])
    for quoted in (url, "p@ssword", "p%40ssword", "/hooks/Zq81hTT0pLm", "k7Yw2mmP9x", "plainword"):
        assert own.redact(f"failed: {quoted}!") == f"failed: {REDACTED}!"
    harmless = "chat.example src/events.py abc wait=true"
    assert own.redact(harmless) == harmless


@pytest.mark.parametrize(
    "unit",
    [
        *(
            "eyJ",
            "-eyJ",
            "-sk-",
            "token=",
            "token=$",
            "a_token ",
            'secret="{',
            "password:'",
            "pass",
        ),
        *("://", "://a:", "mysql ", "curl -u ", "login ", "Bearer ", "cookie: a", "-SG.", "1Q~"),
        *("echo a|", "password for a ", "password a1", "htpasswd -b ", "a_key:*"),
        *("-----BEGIN PRIVATE KEY-----'", "authorization:", 'secret=\\" ', "token=a(", "a_key=a,"),
    ],
)
def test_repetitive_input_ends(unit):
    """A quadratic pattern would need minutes for this, and so meet the suite's timeout."""
    text = unit * (200_000 // len(unit))
    assert GITHUB not in redact(f"{text}\n{GITHUB}")


FRAGMENTS = [
    *("password", "API_TOKEN", "--secret", "Authorization", "Bearer", "mysql", "-p", "curl -u"),
    *("https://", "hunter2", "word", "configured", REDACTED, GITHUB, MIXED[:30], "\\", "\n"),
    *"=: \"'@/,;&$(){}[]é",
]
tricky_text = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=25).map("".join)


@given(tricky_text)
def test_redacting_twice_changes_nothing(text):
    own = Redactor(literals=["configured"])
    once = own.redact(text)
    assert own.redact(once) == once
    assert "configured" not in once


@given(tricky_text)
def test_the_quick_look_misses_nothing(text):
    hints = redactor.glance(json.dumps(text).encode())
    assert redact(text) == (text if hints is None else redact(text, hints))


@given(tricky_text, st.sampled_from(TOKENS), tricky_text)
def test_nothing_around_a_token_saves_it(before, token, after):
    assert token not in redact(f"{before} {token} {after}")
