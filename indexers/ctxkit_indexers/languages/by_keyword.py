"""Languages that have no grammar here, and whose definitions are found by the look of their first line."""

from ctxkit_indexers.languages.language import Formatting, Keywords, Language
from ctxkit_indexers.languages.spelling import CLASS_TESTS

_SLASHES = ("//", "/*", "@")
_BLOCK_COMMENT = ("/*", "*/")
_TRIPLE_QUOTES = (('"""', '"""'), ("'''", "'''"))
_TYPED_FUNCTION = (
    r"(?!(?:return|else|new|await|throw|yield|const|case|if|for|while|switch|assert)\b)"
    r"\w[\w<>?,.\[\] ]*? (\w+)\((?:$|.*[{\[,]$)"
)

LANGUAGES = (
    Language(
        "cython",
        extensions="pyx pxd",
        other_extensions="pxi",
        syntax=Keywords(
            r"(?:async )?c?p?def (?!extern\b)(?:[\w.\[\]:, ]+[ *]+)?(\w+)\(",
            r"(?:cp?def |ctypedef )?(?:class|cppclass|struct|enum) (\w+)",
            ("#", "@"),
            _TRIPLE_QUOTES,
        ),
        line_comment="#",
        ships_test_folders=True,
    ),
    Language(
        "erlang",
        extensions="erl",
        other_extensions="hrl",
        syntax=Keywords(
            r"([a-z]\w*)\(.*->", r"-record\((\w+)|-(?:type|opaque) (\w+)", ("%", "-spec", "-doc"), has_clauses=True
        ),
        line_comment="%",
    ),
    Language(
        "graphql",
        other_extensions="graphql gql",
        syntax=Keywords(
            r"(?:query|mutation|subscription|fragment) (\w+)",
            r"(?:type|interface|input|enum|union|scalar) (\w+)",
            ("#", '"'),
            _TRIPLE_QUOTES[:1],
        ),
        line_comment="#",
        formatting=Formatting(free_spacing=True),
    ),
    Language(
        "groovy",
        extensions="groovy",
        other_extensions="gradle",
        file_names="jenkinsfile",
        syntax=Keywords(
            _TYPED_FUNCTION,
            r"(?:(?:public|private|protected|abstract|final|static) )*(?:class|interface|trait|enum) (\w+)",
            _SLASHES,
            (_BLOCK_COMMENT, *_TRIPLE_QUOTES),
        ),
        line_comment="//",
        test_names=CLASS_TESTS + "groovy",
    ),
    Language(
        "haskell",
        extensions="hs",
        syntax=Keywords(
            r"([a-z_][\w']*) +::",
            r"(?:data|newtype|type|class) (?:family )?(?:.*=> )?([A-Z][\w']*)",
            ("--", "{-"),
            (("{-", "-}"),),
            has_clauses=True,
        ),
        line_comment="--",
    ),
    Language(
        "julia",
        extensions="jl",
        syntax=Keywords(
            r"(?:@\w+ )*(?:function|macro) ([\w.]+!?)",
            r"(?:(?:Base\.)?@\w+ )*(?:(?:mutable )?struct|abstract type) (\w+)",
            ("#", '"'),
            (("#=", "=#"), _TRIPLE_QUOTES[0]),
        ),
        line_comment="#",
    ),
    Language(
        "perl",
        extensions="pl pm",
        other_extensions="t psgi",
        interpreters="perl",
        syntax=Keywords(r"sub ([\w:]+)", literals=(("=head1", "=cut"), ("=head2", "=cut"), ("=pod", "=cut"))),
        line_comment="#",
    ),
    Language(
        "powershell",
        other_extensions="ps1 psm1",
        syntax=Keywords(
            r"(?i)(?:function|filter) (?:\w+:)?([\w-]+)", r"(?i)(?:class|enum) (\w+)", ("#", "<#"), (("<#", "#>"),)
        ),
        line_comment="#",
    ),
    Language(
        "protobuf",
        other_extensions="proto",
        syntax=Keywords(r"rpc (\w+)", r"(?:message|service|enum) (\w+)", _SLASHES, (_BLOCK_COMMENT,)),
        line_comment="//",
        formatting=Formatting(free_spacing=True),
    ),
    Language("r", extensions="r", syntax=Keywords(r"([\w.]+) *<- *function\b"), line_comment="#"),
)
