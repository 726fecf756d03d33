"""The faults planted in Optuna Dashboard."""

from planted.fault import Depth, Fault, InPage, Kind, OnRequest, fill, tap, tap_css, throws

STUDY, CREATE = tap("1. baseline"), tap("Create", "button")
NAME, CONFIRM = "[role=dialog] input[type=text]", tap_css(".MuiDialogActions-root button:last-child")
AUTOSCALE = '.modebar-btn[data-title="Autoscale"]'

FAULTS = [
    Fault(
        "Reload does nothing",
        Kind.DEAD,
        Depth.LANDING,
        InPage("swallow", "main button", text="^Reload$"),
        "Reload",
        [tap("Reload", "button")],
    ),
    throws(
        "Sort ascending throws",
        Depth.MENU,
        "studies.sortBy",
        "[role=option]",
        [tap_css("main [role=combobox]"), tap("Sort ascending", "option")],
        text="Sort ascending",
    ),
    Fault(
        "The settings cannot be closed",
        Kind.TRAP,
        Depth.DIALOG,
        InPage("trap", ".MuiModal-root", text="^Settings", other=".MuiBackdrop-root, .MuiIconButton-root"),
        "Settings|dialog",
        [tap("Settings", "button"), {"press": "Escape"}, tap_css(".MuiModal-root .MuiIconButton-root")],
    ),
    Fault(
        "Adding an objective does nothing",
        Kind.DEAD,
        Depth.DIALOG,
        InPage("swallow", "[role=dialog] button", text="^Add$"),
        r"\bAdd\b",
        [CREATE, tap("Add", "button")],
    ),
    Fault(
        "Renaming a study fails",
        Kind.SERVER_ERROR,
        Depth.SUBMIT,
        OnRequest("POST", r"^/api/studies/\d+/rename", status=500),
        "rename",
        [tap("rename study", "button"), fill(NAME, "narrow search"), CONFIRM],
    ),
    Fault(
        "The best trial's Details is covered",
        Kind.COVERED,
        Depth.SECTION,
        InPage("cover", "main a", page=r"/studies/\d+$", text="^Details$"),
        "Details",
        [STUDY, {"wait_for": "Best Trial"}],
    ),
    Fault(
        "The importances of one study never come",
        Kind.NO_ANSWER,
        Depth.SECTION,
        OnRequest("GET", "^/api/studies/2/param_importances"),
        "param_importances",
        [tap("2. baseline tuned")],
    ),
    Fault(
        "Analytics is empty",
        Kind.EMPTY,
        Depth.DETAIL,
        InPage("empty", "main", page="/analytics$"),
        "/analytics",
        [STUDY, tap("Analytics")],
    ),
    Fault(
        "The count of trials is undefined",
        Kind.RAW_TEXT,
        Depth.DETAIL,
        InPage("rewrite", "main .MuiListSubheader-root", page="/trials", text="12", value="undefined"),
        "undefined",
        [STUDY, tap("Trials (List)")],
    ),
    Fault(
        "The CSV of trials is gone",
        Kind.BROKEN_LINK,
        Depth.DETAIL,
        OnRequest("GET", r"^/csv/\d+", status=404),
        "/csv/",
        [STUDY, tap("Smart Selection"), {"tap": "Download CSV File"}],
    ),
    throws(
        "Autoscale of a chart throws",
        Depth.GESTURE,
        "axes.autorange",
        AUTOSCALE,
        [STUDY, {"hover": {"css": ".js-plotly-plot", "index": 0}}, tap_css(AUTOSCALE)],
    ),
    Fault(
        "A study's note is not stored",
        Kind.LOST_SAVE,
        Depth.SUBMIT,
        OnRequest("PUT", r"^/api/studies/\d+/note", status=200, content="{}"),
        "note",
        [
            STUDY,
            tap("Note"),
            tap_css("main .MuiCardContent-root .MuiIconButton-root"),
            fill("main textarea", "Try more depth"),
            tap("Save", "button"),
            {"wait_for": "Success to save the note"},
            {"reload": True},
        ],
    ),
    Fault(
        "A new study does not load",
        Kind.SERVER_ERROR,
        Depth.RECORD,
        OnRequest("GET", r"^/api/studies/([4-9]|\d\d+)(\?|$)", status=500),
        r"/api/studies/[^/ ]+(\?| |$)",
        [CREATE, fill(NAME, "pruned"), CONFIRM, tap("4. pruned")],
    ),
]
