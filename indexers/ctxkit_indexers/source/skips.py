"""Reasons to skip a file that need no look at its content."""

import re

from ctxkit_indexers.source.records import SourceRules

SECRET = "secret file"
UNREADABLE = "unreadable"
NOT_REGULAR = "not a regular file"

_NOTEBOOK_ALLOWANCE = 10  # Most of a notebook's bytes are outputs, which are not indexed.


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SECRET_NAMES = _words("""
    .netrc _netrc .pgpass .pypirc .htpasswd .git-credentials .dockercfg .s3cfg .boto .vault-token .my.cnf .envrc
    .dev.vars credentials.json credentials.toml credentials.yml credentials.yaml credentials.ini credentials.csv
    credentials.tfrc.json .credentials.json application_default_credentials.json secrets.json secrets.toml secrets.yml
    secrets.yaml .secrets kubeconfig terraform.tfstate.backup secring.gpg
""")
_SECRET_EXTENSIONS = _words("pem p8 p12 pfx ppk jks keystore kdbx keytab tfstate")
_SECRET_PATHS = ("/.aws/credentials", "/.docker/config.json", "/.kube/config", "/.gem/credentials", "/gh/hosts.yml")
_SSH_KEY = re.compile(r"(?:id_(?:rsa|dsa|ecdsa|ed25519)[\w-]*|ssh_host_\w+_key)(?:\.bak|\.old)?")
_ENV_TEMPLATES = _words("example examples sample template tmpl tpl dist defaults schema md py js ts mjs cjs")
_LOCK_NAMES = _words("""
    package-lock.json npm-shrinkwrap.json pnpm-lock.yaml packages.lock.json go.sum go.work.sum package.resolved
    .terraform.lock.hcl conda-lock.yml pylock.toml
""")
_REASON_BY_EXTENSION = dict.fromkeys(("lock", "lockb", "lockfile"), "lock file") | dict.fromkeys(
    _words("""
        png jpg jpeg gif bmp ico icns webp avif heic tif tiff psd xcf mp3 mp4 m4a wav ogg flac aac avi mov mkv webm
        ttf otf ttc woff woff2 eot pfb pdf docx xls xlsx ppt pptx odt ods odp epub zip gz tgz bz2 xz lzma zst lz4 7z
        rar tar jar war aar apk whl egg gem nupkg deb rpm dmg iso exe dll so dylib a o rlib wasm class dex pyc pyo
        pyd beam sqlite sqlite3 parquet feather npy npz pkl pickle h5 hdf5 onnx pt ckpt safetensors gguf tflite
        swp ds_store
    """),
    "binary",
)
_SOURCE_MAPS = (".js.map", ".mjs.map", ".cjs.map", ".css.map", ".ts.map", ".mts.map", ".cts.map")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def reason_by_path(path: str) -> str | None:
    if not path.isprintable() and _UNPRINTABLE.search(path):
        return "name is not UTF-8" if re.search(r"[\ud800-\udfff]", path) else "name holds a control character"
    if is_secret(path):
        return SECRET
    name = path.rpartition("/")[2].lower()
    if name in _LOCK_NAMES:
        return "lock file"
    if name.endswith(_SOURCE_MAPS):
        return "source map"
    return _REASON_BY_EXTENSION.get(name.rpartition(".")[2]) if "." in name else None


def is_secret(path: str) -> bool:
    path = "/" + path.lower()
    name = path.rpartition("/")[2]
    _, dot, extension = name.rpartition(".")
    if name.startswith((".env.", ".env-", ".env_")) or name.endswith((".env", ".env~")):
        return _ENV_TEMPLATES.isdisjoint(re.split(r"[._-]", name))
    return (
        name in _SECRET_NAMES
        or (dot == "." and extension in _SECRET_EXTENSIONS)
        or path.endswith(_SECRET_PATHS)
        or (extension == "json" and name.startswith("client_secret"))
        or _SSH_KEY.fullmatch(name) is not None
    )


def is_secret_target(path: str) -> bool:
    """For a link's target. A `*.key` file is judged by its text, but under the link's name it would not be."""
    return is_secret(path) or path.lower().endswith(".key")


def size_limit(path: str, rules: SourceRules) -> int:
    return rules.max_file_bytes * (_NOTEBOOK_ALLOWANCE if path[-6:].lower() == ".ipynb" else 1)


def too_large(limit: int) -> str:
    return f"over {limit:,} bytes"


def printable(path: str) -> str:
    """The path with its stray bytes and control characters written as escapes."""
    return _UNPRINTABLE.sub(_escape, path)


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\x{code - 0xDC00:02x}" if 0xDC80 <= code <= 0xDCFF else ascii(match[0])[1:-1]
