"""Prose, configuration and other text, which is split at headings, keys or blank lines."""

from ctxkit_indexers.languages.language import ConfigKeys, Formatting, Language, Layout, Lookalike
from ctxkit_indexers.languages.spelling import CLASS_TESTS

_RST = Language("rst", other_extensions="rst rest", syntax=Layout.UNDERLINED_HEADINGS)
_RST_MARKUP = r"^\.\. (?:[\w:-]+::|_.*:)|:[a-z]+:`|``\w|::\r?$|^([=~^-])\1{3,}\r?$"

TEXT = Language(
    "text",
    extensions="fs ml clj bats",
    lookalikes=(Lookalike("txt", _RST, _RST_MARKUP),),
    test_names=CLASS_TESTS + "fs",
)
"""Any file in no known language. The extensions are those of code that has no record of its own."""

LANGUAGES = (
    _RST,
    Language("markdown", other_extensions="md markdown mdx rmd qmd", syntax=Layout.HASH_HEADINGS),
    Language("notebook", extensions="ipynb", syntax=Layout.CELLS),
    Language(
        "toml",
        other_extensions="toml",
        file_names="pipfile",
        syntax=ConfigKeys(r"""["']?([\w.-]{1,100})["']?\s*=""", has_tables=True),
    ),
    Language(
        "ini",
        other_extensions="ini cfg",
        file_names=".editorconfig .flake8 .coveragerc .pylintrc pylintrc .gitmodules",
        syntax=ConfigKeys(r"([\w.-]{1,100})\s*(?::|=(?!=))", has_tables=True),
    ),
    Language("properties", other_extensions="properties", syntax=ConfigKeys(r"([\w.-]{1,100})\s*[=:]")),
    Language(
        "yaml",
        other_extensions="yaml yml cff",
        file_names=".clang-format .clang-tidy",
        syntax=ConfigKeys(r"""(?:- +)?["']?([\w$./@-]{1,100})["']?:(?:\s|$)"""),
    ),
    Language(
        "json",
        other_extensions="json jsonc json5",
        file_names=".babelrc .eslintrc .prettierrc",
        syntax=ConfigKeys(r'"([^"\\]{1,100})"\s*:'),
        formatting=Formatting(free_spacing=True),
    ),
    Language("html", other_extensions="html htm xhtml"),
    Language("xml", other_extensions="xml xsd xsl svg plist csproj props targets"),
    Language("css", other_extensions="css scss sass less", formatting=Formatting(free_spacing=True)),
    Language("csv", other_extensions="csv tsv"),
    Language("make", other_extensions="mk mak", file_names="makefile gnumakefile makefile.am makefile.in"),
    Language("cmake", other_extensions="cmake", file_names="cmakelists.txt"),
    Language("docker", other_extensions="dockerfile", file_names="dockerfile containerfile"),
    Language("batch", other_extensions="bat cmd"),
    Language("tex", other_extensions="tex"),
    Language("gettext", other_extensions="po pot"),
)
