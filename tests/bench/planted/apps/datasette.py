"""The faults planted in Datasette."""

from planted.fault import Depth, Fault, InPage, Kind, OnRequest, fill, tap, tap_css, throws

COUNTRIES, LANGUAGES, SUBDIVISIONS = tap("countries"), tap("languages"), tap("subdivisions")
COLUMN_MENU = tap_css("th.col-name svg")
FIRST_ROW = tap_css("td.col-code a")

FAULTS = [
    Fault(
        "The count of tables is a template",
        Kind.RAW_TEXT,
        Depth.LANDING,
        InPage("rewrite", "section.content p", page="^/$", text="3 tables", value="{{ tables_count }} tables"),
        "tables_count",
        [],
    ),
    Fault(
        "A table has NaN rows",
        Kind.RAW_TEXT,
        Depth.SECTION,
        InPage("rewrite", ".db-table p", text="5,046", value="NaN"),
        "NaN",
        [tap("world")],
    ),
    Fault(
        "Format SQL does nothing",
        Kind.DEAD,
        Depth.SECTION,
        InPage("swallow", "#sql-format"),
        "Format SQL",
        [tap("world"), tap("Format SQL", "button")],
    ),
    Fault(
        "Export CSV of languages is cut off",
        Kind.CUT_OFF,
        Depth.SECTION,
        InPage("clip", "#export [type=submit]", page="^/world/languages"),
        "Export CSV",
        [LANGUAGES],
    ),
    Fault(
        "The JSON of subdivisions is gone",
        Kind.BROKEN_LINK,
        Depth.DETAIL,
        OnRequest("GET", r"^/world/subdivisions\.json", status=404),
        r"subdivisions\.json",
        [SUBDIVISIONS, tap_css(".export-links a")],
    ),
    Fault(
        "The next page of languages fails",
        Kind.SERVER_ERROR,
        Depth.DETAIL,
        OnRequest("GET", r"^/world/languages\?.*_next=", status=500),
        "_next=",
        [LANGUAGES, tap("Next page")],
    ),
    Fault(
        "A language's page is empty",
        Kind.EMPTY,
        Depth.DETAIL,
        InPage("empty", "section.content", page=r"^/world/languages/\w+$"),
        "/world/languages/",
        [LANGUAGES, FIRST_ROW],
    ),
    Fault(
        "A country's related rows are an object",
        Kind.RAW_TEXT,
        Depth.DETAIL,
        InPage(
            "rewrite",
            "section.content li a",
            page=r"^/world/countries/\w+$",
            text=r"\d+ rows?",
            value="[object Object]",
        ),
        "object Object",
        [COUNTRIES, FIRST_ROW],
    ),
    Fault(
        "Sorting subdivisions by type never answers",
        Kind.NO_ANSWER,
        Depth.DETAIL,
        OnRequest("GET", r"^/world/subdivisions\?_sort=type$"),
        "/world/subdivisions",
        [SUBDIVISIONS, tap_css("th.col-type a")],
    ),
    throws(
        "Hide this column throws",
        Depth.MENU,
        "columns.without",
        "a.dropdown-hide-column",
        [COUNTRIES, COLUMN_MENU, tap("Hide this column")],
    ),
    Fault(
        "A facet of countries fails",
        Kind.SERVER_ERROR,
        Depth.MENU,
        OnRequest("GET", r"^/world/countries\?.*_facet=", status=500),
        "_facet=",
        [COUNTRIES, COLUMN_MENU, tap("Facet by this")],
    ),
    Fault(
        "An applied filter loses its value",
        Kind.LOST_INPUT,
        Depth.SUBMIT,
        InPage("forget", "input.filter-value", page="^/world/countries", event="shown"),
        "/world/countries",
        [
            COUNTRIES,
            {"select": {"field": {"css": "[name=_filter_column]"}, "value": "name"}},
            fill(".filter-value", "Finland"),
            tap("Apply", "button"),
        ],
    ),
]
