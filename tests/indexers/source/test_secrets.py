"""Lines that hold a secret are found. The secrets here are drawn at random, so that none stands in this file."""

import json
import random
import string

import pytest

from ctxkit_indexers.source.secrets import secret_lines

MIXED = string.ascii_letters + string.digits
HEX = "0123456789abcdef"


def drawn(length, alphabet=MIXED, seed=0):
    return "".join(random.Random(seed).choices(alphabet, k=length))


@pytest.mark.parametrize(
    ("shape", "length", "alphabet"),
    [
        ('connect("ghp_%s")', 36, MIXED),
        ("# try sk-proj-%s", 48, MIXED + "-_"),
        ("sk-%s", 32, HEX),
        ("id: AKIA%s", 16, string.ascii_uppercase + "234567"),
        ("xoxb-1029384756-5647382910-%s", 24, MIXED),
        ("glpat-%s", 20, MIXED),
        ('API_KEY = "%s"', 32, HEX),
        ("export DEPLOY_TOKEN=%s", 40, MIXED),
        ("//packages.invalid/:_authToken=%s", 36, HEX),
        ('  "clientSecret": "%s",', 40, MIXED),
        ('const apiKey: string = "%s";', 40, MIXED),
        ("Authorization: Bearer %s", 40, MIXED),
        ('password = "7q!%s"', 11, MIXED),
        ("postgres://app:4z%s@db.invalid/app", 14, MIXED),
    ],
)
def test_a_secret_is_found_on_its_line(shape, length, alphabet):
    found = [secret_lines(f"é\r\n\f\n{shape % drawn(length, alphabet, seed)}\nlast") for seed in range(200)]
    assert set(found) <= {(3,), ()}
    assert found.count((3,)) >= 190  # A few random values read as words.


@pytest.mark.parametrize(
    "line",
    [
        'token = os.environ["GITHUB_TOKEN"]',
        'API_KEY = "your-api-key-goes-here-123"',
        'password = "${DATABASE_PASSWORD_2B}"',
        "secret_key = derive_key_pbkdf2_sha256(password)",
        "postgres://user:password@localhost/db",
        '<div class="sk-top-bar-nav-img-box-2">',
        "hf_hub_url_for_raw_lfs_ptr = 1",
        "def sign(private_key: ed25519.Ed25519PublicKey):",
        "FOR_TOKEN = P11_URI_FOR_ANY_OBJ",
        f"Version=4.0.0.0, PublicKeyToken={drawn(16, HEX)}",
        f'commit = "{drawn(40, HEX)}"',
        f'integrity: "sha512-{drawn(86)}=="',
        'if text.startswith("-----BEGIN RSA ' + 'PRIVATE KEY-----"):',
    ],
)
def test_ordinary_code_is_not_taken_for_a_secret(line):
    assert secret_lines(line) == ()


def test_a_private_key_is_found_from_header_to_footer():
    key = [
        "-----BEGIN RSA " + "PRIVATE KEY-----",
        drawn(64),
        drawn(64, seed=1),
        "Ab==",
        "-----END RSA PRIVATE KEY-----",
    ]
    assert secret_lines("\n".join(['KEY = """', *key, '"""', "after = 1"])) == (2, 3, 4, 5, 6)


# The secret stands at @@, and its line alone is withheld. These forms take any literal, even a plain word.
ANY_LITERAL = r"""
app.yml         db:\n  password: @@\n  port: 5432
app.yml         db:\n  password: '@@' # rotated
app.yml         db:\n  password: |\n    @@\n  port: 5432
app.yml         db: {user: app, password: @@}
app.yml         password: ${DB_PASSWORD:@@}
compose.yml     environment:\n  - MYSQL_ROOT_PASSWORD=@@\n  - TZ=UTC
compose.yml     - "DB_PASS=${DB_PASS:-@@}"
compose.yml     command: ["redis-server", "--requirepass", "@@"]
pod.yaml        - name: SMTP_PASSWORD\n  value: @@\n- name: TZ\n  value: UTC
pod.yaml        kind: Secret\nstringData:\n  DSN: @@\n---\nkind: ConfigMap\ndata:\n  zone: north
task.json       {"name": "API_KEY", "value": "@@"}
app.ini         [db]\npasswd = @@
app.properties  mail.smtp.password=@@
redis.conf      masterauth @@
Dockerfile      ENV ADMIN_PASSWORD @@
Makefile        DB_PASSWORD ?= @@
run.sh          PGPASSWORD=@@ psql -h db
run.sh          tool --password @@ --verbose
run.sh          mysql -u root -p@@ shop
run.sh          sshpass -p '@@' ssh host
run.sh          docker login -u ci -p @@ registry.invalid
run.sh          curl -s --user ci:@@ host.invalid
run.sh          redis-cli -h cache -a @@ ping
run.ps1         $password = ConvertTo-SecureString "@@" -AsPlainText
pom.xml         <db.password>@@</db.password>
beans.xml       <property name="password" value="@@"/>
site.xml        <name>db.password</name>\n<value>@@</value>
Info.plist      <key>ApiKey</key>\n<string>@@</string>
vars.tf         variable "admin_password" {\n  type = string\n  default = "@@"\n}
init.sql        CREATE USER app IDENTIFIED BY '@@';
init.sql        ALTER ROLE app WITH PASSWORD '@@';
a.py            password: str = "@@"
a.py            connect(user="app", password="@@")
a.py            SECRET_KEY = os.environ.get("SECRET_KEY", "@@")
a.py            api_key = SecretStr("@@")
a.py            CLIENT_SECRET = (\n    "@@"\n)
a.py            get(url, auth=("app", "@@"))
a.py            if password == "@@":
a.py            URL = "amqp://app:@@@queue.invalid/"
a.js            const secret = process.env.SESSION_SECRET ?? '@@';
a.js            jwt.sign(payload, "@@")
a.go            var dbPassword = []byte("@@")
a.go            sql.Open("mysql", "app:@@@tcp(db:3306)/shop")
a.rs            const API_TOKEN: &str = "@@";
a.c             #define WIFI_PASSWORD "@@"
a.c             char password[] = "@@";
a.cs            public string Password { get; set; } = "@@";
a.cs            var text = "Server=db;User Id=sa;Password=@@;Encrypt=true";
a.json          {"Default": "Host=db;Pwd=@@"}
A.java          DriverManager.getConnection(url, "app", "@@");
A.java          source.setPassword("@@");
a.rb            :password => '@@',
a.php           define('AUTH_KEY', '@@');
"""
# These need a value that looks drawn at random.
RANDOM_LITERAL = r"""
a.json          {"Key": "@@"}
a.py            token = "@@"
a.py            STRIPE_KEY_EU = "@@"
a.js            fetch("https://maps.invalid/api?key=@@&zoom=2")
a.sh            curl -H "X-Api-Key: @@" host.invalid
a.http          Authorization: Basic @@
notes.md        The staging password is @@ for now.
notes.md        export DB_PASSWORD=@@
"""
HARMLESS = r"""
a.py            password: SecretStr
a.py            signing_key: Ed25519PrivateKey | None,
a.py            connect(password=password2, token=self.token)
a.py            password = getpass("Password: ")
a.py            url = "?password=" + password + "&user=" + user
a.py            PASSWORD_FIELD = "pw_input"
a.py            API_KEY = "x-api-key"
a.py            fields = ("username", "password", "email")
a.py            token = "identifier"
a.ts            password: string;
a.ts            type={hidden ? "password" : "text"}
a.go            Password string `json:"password"`
a.yml           password: ${DB_PASSWORD}
a.yml           password: "{{ vault_password }}"
a.yml           password: !secret db_password
a.yml           password:\n  type: string
a.yml           password_file: /run/secrets/db
a.yml           - name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      key: password
a.sh            mysql -u root -p"$MYSQL_PASSWORD" shop
a.xml           <password>${env.PASSWORD}</password>
a.html          <label for="password">Passwort</label>
de.json         "password": "Kennwort",
a.json          "password": "Enter your password",
notes.md        The password is stored in the vault.
"""


def forms(table):
    return [tuple(row.replace("\\n", "\n").split(None, 1)) for row in table.strip().split("\n")]


def line_of_secret(form):
    return (form.partition("@@")[0].count("\n") + 1,)


@pytest.mark.parametrize(("name", "form"), forms(ANY_LITERAL))
def test_a_literal_given_to_a_credential_is_found_whatever_it_looks_like(name, form):
    for value in ("marmalade", "Winter2019", "k9!Tz#q@4w", *(drawn(n, seed=n) for n in range(8, 40))):
        for newline in ("\n", "\r\n"):
            text = form.replace("@@", value, 1).replace("\n", newline)
            assert secret_lines(text, name) == line_of_secret(form), value


@pytest.mark.parametrize(("name", "form"), forms(RANDOM_LITERAL))
def test_a_vaguer_name_needs_a_random_value(name, form):
    assert secret_lines(form.replace("@@", drawn(32)), name) == line_of_secret(form)


@pytest.mark.parametrize(("name", "text"), forms(HARMLESS))
def test_types_placeholders_references_and_labels_are_shown(name, text):
    assert secret_lines(text, name) == ()


@pytest.mark.parametrize("source", [["import os\n", 'api_key = "marmalade"\n'], 'import os\napi_key = "marmalade"'])
def test_a_notebooks_cells_are_screened_as_their_author_sees_them(source):
    text = json.dumps({"cells": [{"cell_type": "code", "source": source}]}, indent=1)
    assert ["marmalade" in text.split("\n")[line - 1] for line in secret_lines(text, "a.ipynb")] == [True]
