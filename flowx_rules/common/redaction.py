"""Recognizes credentials by name and by form, and removes them from text that is displayed."""

import re
from functools import lru_cache

HIDDEN = "<hidden>"

_CREDENTIAL_NAME = re.compile(
    r"(password|passwd|pwd|passphrase|token|credentials?|credstring|authorization|authheaders?|(client|consumer)_?secret"
    r"|(api|access|account|client|consumer|function|private|principal|secret|storage|subscription|shared|sas)[_-]?key"
    r"|key(file)?content|embeddedcert|accesssignature|jsessionid|phpsessid|(^|[_-])(sas|sig))$",
    re.IGNORECASE,
)
# A value with such a name is often the name of a Key Vault secret, an S3 object key or a country code instead.
_AMBIGUOUS_NAME = re.compile(
    r"(password|pwd|secret|token|credential)(?!_?(name|version))|(^|[_-])(key|code|auth|pass|pw|pat)$"
    r"|(?-i:[a-z](Key|Pass|Pw|Pat|PAT))$",
    re.IGNORECASE,
)
# The following two patterns match a name in lower snake case.
_PROBABLE_CREDENTIAL_NAME = re.compile(
    r"(password|passwd|pwd|secret|token|credential)(s|\d+)?(_|$)|(^|_)(auth|pass|pw|pat)(_?\d+)?$"
    r"|(^|_)(adls|app|auth|cosmos|encryption|lake|license|master|pgp|service|signing|ssh)_key$"
)
_METADATA_NAME = re.compile(
    r"(names?|version|url|uri|endpoint|scope|vault|type|method|_id|path|folder|file|table|schema|columns?|count)$"
)
_WORD_BOUNDARY = re.compile(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[\W_]+")

# In `abfss://container@account.dfs...`, the text before `@` is not a user name.
_URL_USER = r"(?<=://)(?![\w$-]+@[\w-]+\.(?:dfs|blob)\.)[^/\s'\"]*@"
_URL_USER_OR_QUERY = re.compile(rf"{_URL_USER}|(?<!\))\?[^\s'\"]*=[^\s'\"]*")
_PATH_USER_OR_QUERY = re.compile(rf"{_URL_USER}|\?[\w$.-]+=.*", re.DOTALL)
# A matrix parameter ends with its segment. A query parameter can contain the slashes of Base64.
_PATH_PARAMETER = re.compile(r"(?:^|[;/])([\w-]+)=([^;&/]*)|&([\w-]+)=([^;&]*)")
# A name that is followed by its value: `name=`, `"name":`, `name 'value'`, `--name` or `<name>`.
_NAMED_VALUE = re.compile(
    r"""(?<![\w-])([\w-]++)(?:["']?\s*+[=:]|\s++N?')|(?<![\w-])--?([A-Za-z][\w-]*+)|<([\w-]++)>""", re.ASCII
)
# A bearer token, Oracle's `user/password@host` and `IDENTIFIED BY`, or the password option of sqlcmd and bcp.
_LOGIN = re.compile(
    r"\b(Bearer|Basic)\s+\S{6}|(?<![\w/])\w+/[^\s/@]+@(?!\{)[\w.-]+[:/]|\bIDENTIFIED\s+(WITH\s+\S+\s+)?BY\b"
    r"|(?<!\S)(?-i:-P)\s+\S",
    re.IGNORECASE,
)
# A long alphanumeric word that alternates between letters and digits or between letter cases, or a GUID.
_GENERATED_TEXT = re.compile(
    r"(?<![a-z\d])(?=[a-z\d]{16})(?:[a-z]*+(\d++[a-z]++){2}\d|(?-i:[a-z\d]*+(?:[A-Z]++[a-z\d]{1,3}+){4}))"
    r"|[\da-f]{8}(-[\da-f]{4}){4}",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def is_credential_name(name: str) -> bool:
    """Return whether a value named `name` is certainly a credential."""
    return _CREDENTIAL_NAME.search(name) is not None


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Return whether a value named `name` can be a credential, so that it must not be displayed under that name."""
    return is_credential_name(name) or _AMBIGUOUS_NAME.search(name) is not None or _is_probable_credential_name(name)


@lru_cache(maxsize=4096)
def _is_probable_credential_name(name: str) -> bool:
    snake_case_name = _WORD_BOUNDARY.sub("_", name).lower()
    return bool(_PROBABLE_CREDENTIAL_NAME.search(snake_case_name)) and not _METADATA_NAME.search(snake_case_name)


def is_probable_credential(name: str, text: str) -> bool:
    """Return whether the value `text` named `name` is more likely a credential than a part of a location."""
    if not is_secret_name(name):
        return False
    if is_credential_name(name) or _is_probable_credential_name(name):
        return True
    return name.lower().endswith(("key", "code")) and looks_generated(text)


def looks_generated(text: str) -> bool:
    """Return whether `text` contains a machine-generated string, which can be a key."""
    return _GENERATED_TEXT.search(text) is not None


@lru_cache(maxsize=4096)
def redact_text(text: str) -> str:
    """Remove the user and the query of each URL in `text`. Return HIDDEN if the rest still contains a credential."""
    text = _URL_USER_OR_QUERY.sub("", text)
    names = filter(None, [*groups for groups in _NAMED_VALUE.findall(text)])
    return HIDDEN if _LOGIN.search(text) or any(map(is_secret_name, names)) else text


@lru_cache(maxsize=4096)
def redact_path(path: str) -> str:
    """Remove a query string, such as a SAS token, a URL's user, and each `name=value` credential from `path`."""
    if "=" not in path and "@" not in path:
        return path
    return _PATH_PARAMETER.sub(_redact_path_parameter, _PATH_USER_OR_QUERY.sub("", path))


def _redact_path_parameter(match: re.Match[str]) -> str:
    if match[3]:
        return "" if is_secret_name(match[3]) else match[0]
    # A whole segment of this form is usually a partition, such as `country_code=nl`.
    return "" if is_probable_credential(match[1], match[2]) else match[0]
