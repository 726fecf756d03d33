"""The faults planted in TiddlyWiki."""

from planted.fault import Depth, Fault, InPage, Kind, OnRequest, fill, tap, tap_css, throws, upload

NEW, CONTROL_PANEL, TOOLS = tap("new tiddler", "button"), tap("control panel", "button"), tap("Tools", "tab")
CONFIRM = tap("Confirm changes to this tiddler", "button")
TAG_MANAGER, CLONE = 'button[aria-label="tag manager"]', 'button[aria-label="Clone this tiddler"]'
SHADOWS = '.tc-tab-set:has(> .tc-tab-buttons > .tc-tab-selected[data-tab-title$="/Shadows"]) > .tc-tab-content'

FAULTS = [
    Fault(
        "The subtitle is a template",
        Kind.RAW_TEXT,
        Depth.LANDING,
        InPage("rewrite", ".tc-site-subtitle", text="a non-linear.*", value="{{site.subtitle}}"),
        r"site\.subtitle",
        [],
    ),
    Fault(
        "Close all is cut off",
        Kind.CUT_OFF,
        Depth.LANDING,
        InPage("clip", ".tc-sidebar-tabs-main .tc-btn-mini", text="^close all$"),
        "close all",
        [],
    ),
    Fault(
        "The tag manager does not open",
        Kind.DEAD,
        Depth.TAB,
        InPage("swallow", TAG_MANAGER),
        "tag manager",
        [TOOLS, tap_css(TAG_MANAGER)],
    ),
    Fault(
        "The Shadows tab is empty",
        Kind.EMPTY,
        Depth.TAB,
        InPage("empty", SHADOWS),
        "Shadows",
        [tap("More", "tab"), tap("Shadows", "tab")],
    ),
    Fault(
        "The hint on saving is a translation key",
        Kind.RAW_TEXT,
        Depth.TAB,
        InPage("rewrite", ".tc-tab-content p", text="Settings used for saving.*", value="control_panel.saving.hint"),
        r"saving\.hint",
        [CONTROL_PANEL, tap("Saving", "tab")],
    ),
    throws(
        "Clone throws",
        Depth.MENU,
        "tiddler.cloneFields",
        CLONE,
        [tap_css(".tc-tiddler-controls [aria-label=more]"), tap_css(CLONE)],
    ),
    Fault(
        "The plugin library cannot be closed",
        Kind.TRAP,
        Depth.DIALOG,
        InPage("trap", ".tc-modal-wrapper", other=".tc-modal-footer button, .tc-modal-backdrop"),
        r"dialog|\bclose\b(?! all)",
        [
            CONTROL_PANEL,
            tap_css('[data-tab-title="$:/core/ui/ControlPanel/Plugins"]'),
            tap("Get more plugins", "button"),
            tap_css(".tc-modal-footer button"),
        ],
    ),
    throws(
        "Typing an advanced search throws",
        Depth.GESTURE,
        "results.rankBy",
        ".tc-advanced-search input",
        [tap("advanced search", "button"), fill(".tc-advanced-search input", "sync")],
        event="input",
    ),
    throws(
        "Importing a file throws",
        Depth.GESTURE,
        "importer.readFiles",
        ".tc-sidebar-lists [type=file]",
        [TOOLS, upload(".tc-sidebar-lists [type=file]")],
        event="change",
    ),
    Fault(
        "The editor's list of types is covered",
        Kind.COVERED,
        Depth.SECTION,
        InPage("cover", 'button[aria-label="content type list"]'),
        "content type list",
        [NEW],
    ),
    Fault(
        "A new tiddler is not stored",
        Kind.LOST_SAVE,
        Depth.SUBMIT,
        OnRequest(
            "PUT", "^/recipes/default/tiddlers/(?!%24|Draft)", status=204, headers={"Etag": '"default/tiddler/1:"'}
        ),
        "tiddler",
        [
            NEW,
            fill("input.tc-titlebar", "Errands"),
            CONFIRM,
            {"assert_absent": {"css": "body.tc-dirty"}},
            {"reload": True},
        ],
    ),
    Fault(
        "A new tiddler's date is NaN",
        Kind.RAW_TEXT,
        Depth.RECORD,
        InPage("rewrite", ".tc-tiddler-exists .tc-subtitle", text=r"\d+\w\w \w+ \d{4}", value="NaN January NaN"),
        "NaN",
        [NEW, CONFIRM],
    ),
]
