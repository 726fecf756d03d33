"""The faults planted in marimo."""

from planted.fault import Depth, Fault, InPage, Kind, OnRequest, Step, fill, tap, tap_css, throws, upload


def choose(dropdown: int, option: str) -> Step:
    return {"select": {"field": {"css": "select", "index": dropdown}, "value": option}}


LOADED: Step = {"wait_for": {"role": "heading", "label": "Appendix"}, "timeoutMs": 60_000}
TABLE = [LOADED, choose(1, "table")]
INCREASE, CHECKBOX = '[aria-label="Increase Number input"]', "[data-testid=marimo-plugin-checkbox]"
SUBMIT, NEXT_MONTH = "[data-testid=marimo-plugin-form-submit-button]", "[role=dialog] button[slot=next]"

FAULTS = [
    Fault(
        "Increase does nothing",
        Kind.DEAD,
        Depth.LANDING,
        InPage("swallow", INCREASE),
        "Increase",
        [LOADED, tap_css(INCREASE)],
    ),
    throws("The checkbox throws", Depth.LANDING, "props.onToggle", CHECKBOX, [LOADED, tap_css(CHECKBOX)]),
    Fault(
        "The text area empties when it is left",
        Kind.LOST_INPUT,
        Depth.LANDING,
        InPage("forget", 'textarea[placeholder^="type some"]', event="blur"),
        "type some text",
        [LOADED, fill("textarea", "Dear diary"), {"press": "Tab"}],
    ),
    Fault(
        "The run button's result is an object",
        Kind.RAW_TEXT,
        Depth.SUBMIT,
        InPage("rewrite", ".output", text="'?Run button was clicked!'?", value="[object Object]"),
        "object Object",
        [LOADED, tap("click me", "button"), {"wait_for": "[object Object]"}],
    ),
    Fault(
        "The second tip opens empty",
        Kind.EMPTY,
        Depth.TAB,
        InPage("empty", "[role=region]", text="^Every UI element has a value"),
        "accessing an element",
        [LOADED, tap("accessing an element's value", "button")],
    ),
    Fault(
        "The second employee's tab is covered",
        Kind.COVERED,
        Depth.TAB,
        InPage("cover", "[role=tab]", text="Employee #2"),
        "Employee #2",
        [LOADED, choose(1, "tabs"), {"wait_for": "Employee #1"}],
    ),
    Fault(
        "Download as HTML fails",
        Kind.SERVER_ERROR,
        Depth.MENU,
        OnRequest("POST", "^/api/export/html", status=500),
        "/api/export/html",
        [LOADED, tap_css("[data-testid=notebook-actions-dropdown] button"), tap("Download as HTML", "menuitem")],
    ),
    Fault(
        "The calendar's next month does nothing",
        Kind.DEAD,
        Depth.DIALOG,
        InPage("swallow", NEXT_MONTH),
        "Next",
        [LOADED, tap("Calendar", "button"), tap_css(NEXT_MONTH)],
    ),
    Fault(
        "The moved slider's value is NaN",
        Kind.RAW_TEXT,
        Depth.GESTURE,
        InPage("rewrite", ".paragraph strong", text="^([2-9]|10)$", value="NaN"),
        "NaN",
        [LOADED, {"press": {"key": "ArrowRight", "target": {"role": "slider", "index": 0}}}, {"wait_for": "NaN"}],
    ),
    throws(
        "Uploading a file throws",
        Depth.GESTURE,
        "file.toBase64",
        "[type=file]",
        [LOADED, upload("[type=file]")],
        event="change",
    ),
    throws(
        "An entry of the outline throws",
        Depth.GESTURE,
        "outline.scrollToHeading",
        "div[role=link]",
        [LOADED, {"hover": {"css": 'button[aria-label="Appendix"]'}}, tap("Composite elements")],
        text="^Composite elements$",
    ),
    throws(
        "Copying a cell throws",
        Depth.GESTURE,
        "cell.getRawValue",
        "[role=menuitem]",
        [*TABLE, {"right_tap": {"role": "cell", "label": "Michael"}}, tap("Copy cell", "menuitem")],
        text="^Copy cell",
    ),
    Fault(
        "A search of the table never answers",
        Kind.NO_ANSWER,
        Depth.DETAIL,
        OnRequest("POST", "^/api/kernel/function_call", body='"query":"[^"]'),
        "function_call",
        [*TABLE, fill('[aria-label="Search table"]', "Scott"), {"press": "Enter"}],
    ),
    throws(
        "Submitting the form throws",
        Depth.SUBMIT,
        "form.validateAll",
        SUBMIT,
        [LOADED, choose(-1, "form"), tap_css(SUBMIT)],
    ),
]
