"""The faults planted in Swagger UI."""

from planted.fault import Depth, Fault, InPage, Kind, OnRequest, Step, fill, tap_css, throws


def operation(verb: str, kind: str) -> str:
    return f"#operations-{kind}-{verb}_{kind}"


def use(verb: str, kind: str, *controls: str) -> list[Step]:
    """Opens an operation, and taps these controls in it."""
    return [tap_css(f"{operation(verb, kind)} {css}") for css in (".opblock-control-arrow", *controls)]


TRY, EXECUTE, SCHEMA = ".try-out__btn", ".execute", "[data-name=model]"

FAULTS = [
    Fault(
        "The version is undefined",
        Kind.RAW_TEXT,
        Depth.LANDING,
        InPage("rewrite", ".info .version", text=r"1\.0", value="undefined"),
        "undefined",
        [],
    ),
    Fault(
        "A style sheet is missing",
        Kind.MISSING_FILE,
        Depth.LANDING,
        OnRequest("GET", r"^/index\.css", status=404),
        r"index\.css",
        [],
    ),
    throws(
        "Opening the schema of stores throws",
        Depth.LANDING,
        "schema.resolveRefs",
        "#model-stores button",
        [tap_css("#model-stores button")],
    ),
    Fault(
        "Read reviews opens empty",
        Kind.EMPTY,
        Depth.TAB,
        InPage("empty", f"{operation('read', 'reviews')} .opblock-body"),
        "read.reviews",
        use("read", "reviews"),
    ),
    Fault(
        "Cancel of a tried operation does nothing",
        Kind.DEAD,
        Depth.DETAIL,
        InPage("swallow", f"{TRY}.cancel"),
        "Cancel",
        use("list", "publishers", TRY, TRY),
    ),
    throws(
        "The Schema tab of coupons throws",
        Depth.TAB,
        "model.getProperties",
        f"{operation('create', 'coupons')} {SCHEMA}",
        use("create", "coupons", SCHEMA),
    ),
    Fault(
        "Execute of tags is covered",
        Kind.COVERED,
        Depth.DETAIL,
        InPage("cover", f"{operation('list', 'tags')} {EXECUTE}"),
        "Execute",
        use("list", "tags", TRY),
    ),
    Fault(
        "The search for authors empties when it is left",
        Kind.LOST_INPUT,
        Depth.DETAIL,
        InPage("forget", f"{operation('list', 'authors')} input", event="blur"),
        r"list.authors|\bq\b",
        [
            *use("list", "authors", TRY),
            fill(f"{operation('list', 'authors')} input", "Le Guin"),
            tap_css(f"{operation('list', 'authors')} {EXECUTE}"),
        ],
    ),
    Fault(
        "Listing customers fails",
        Kind.SERVER_ERROR,
        Depth.SUBMIT,
        OnRequest("GET", r"^/customers(\?|$)", status=500),
        "/customers",
        use("list", "customers", TRY, EXECUTE),
    ),
    Fault(
        "Creating a book fails",
        Kind.SERVER_ERROR,
        Depth.SUBMIT,
        OnRequest("POST", "^/books$", status=503),
        "/books",
        use("create", "books", TRY, EXECUTE),
    ),
    Fault(
        "The status of listed shelves is NaN",
        Kind.RAW_TEXT,
        Depth.SUBMIT,
        InPage(
            "rewrite",
            f"{operation('list', 'shelves')} .live-responses-table .response-col_status",
            text="200",
            value="NaN",
        ),
        "NaN",
        use("list", "shelves", TRY, EXECUTE),
    ),
    Fault(
        "Listing stores never answers",
        Kind.NO_ANSWER,
        Depth.SUBMIT,
        OnRequest("GET", r"^/stores(\?|$)"),
        "/stores",
        use("list", "stores", TRY, EXECUTE),
    ),
]
