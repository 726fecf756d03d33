"""The faults planted in Wagtail."""

from planted.fault import Depth, Fault, InPage, Kind, OnRequest, fill, tap, tap_css, upload

REPORTS, SETTINGS = tap("Reports", "button"), tap("Settings", "button")
PAGES = tap_css('main a[href="/admin/pages/3/"]')
EDITOR = [PAGES, tap_css('a[href="/admin/pages/4/edit/"]')]
ADD_REDIRECT = [SETTINGS, tap("Redirects"), tap("Add redirect")]
SAVE = tap_css("main form[method=post i] [type=submit]")

FAULTS = [
    Fault(
        "The count of images is undefined",
        Kind.RAW_TEXT,
        Depth.LANDING,
        InPage("rewrite", 'main a[href="/admin/images/"]', page="^/admin/$", text=r"\d+", value="undefined"),
        "undefined",
        [],
    ),
    Fault(
        "The report of aging pages fails",
        Kind.SERVER_ERROR,
        Depth.MENU,
        OnRequest("GET", "^/admin/reports/aging-pages/", status=500),
        "aging-pages",
        [REPORTS, tap("Aging pages")],
    ),
    Fault(
        "The site history is empty",
        Kind.EMPTY,
        Depth.MENU,
        InPage("empty", "main", page="^/admin/reports/site-history/"),
        "site-history",
        [REPORTS, tap("Site history")],
    ),
    Fault(
        "The menu of pages never loads",
        Kind.NO_ANSWER,
        Depth.MENU,
        OnRequest("GET", "^/admin/api/main/pages/"),
        "/api/main/pages",
        [tap("Pages", "button")],
    ),
    Fault(
        "Copying a page is gone",
        Kind.BROKEN_LINK,
        Depth.MENU,
        OnRequest("GET", r"^/admin/pages/\d+/copy/", status=404),
        "/copy/",
        [PAGES, tap("More options for 'About'", "button"), tap("Copy")],
    ),
    Fault(
        "The script that adds images is missing",
        Kind.MISSING_FILE,
        Depth.DETAIL,
        OnRequest("GET", "^/static/wagtailimages/js/add-multiple", status=404),
        "add-multiple",
        [tap_css('a.sidebar-menu-item__link[href="/admin/images/"]'), tap("Add an image")],
    ),
    Fault(
        "Toggle checks does nothing",
        Kind.DEAD,
        Depth.DETAIL,
        InPage("swallow", '[aria-label="Toggle checks"]'),
        "Toggle checks",
        [*EDITOR, tap("Toggle checks", "button")],
    ),
    Fault(
        "A heading of Promote is a translation key",
        Kind.RAW_TEXT,
        Depth.TAB,
        InPage("rewrite", "#tab-promote h2", text="For search engines", value="panels.promote.search_engines"),
        "search_engines",
        [*EDITOR, tap("Promote", "tab")],
    ),
    Fault(
        "The shortcuts cannot be closed",
        Kind.TRAP,
        Depth.DIALOG,
        InPage("trap", "#keyboard-shortcuts-dialog:not([aria-hidden=true])", other='[data-action*="hide"]'),
        "shortcuts|dialog",
        [tap("Help", "button"), tap("Shortcuts", "button"), {"press": "Escape"}, tap("Close dialog", "button")],
    ),
    Fault(
        "The page chooser fails",
        Kind.SERVER_ERROR,
        Depth.DIALOG,
        OnRequest("GET", "^/admin/choose-page/", status=500),
        "choose-page",
        [*ADD_REDIRECT, tap("Choose a page", "button")],
    ),
    Fault(
        "Uploading a document fails",
        Kind.SERVER_ERROR,
        Depth.GESTURE,
        OnRequest("POST", "^/admin/documents/multiple/add/", status=500),
        "/documents/multiple/add",
        [tap_css('a.sidebar-menu-item__link[href="/admin/documents/"]'), tap("Add a document"), upload("#fileupload")],
    ),
    Fault(
        "A redirect's target empties its path",
        Kind.LOST_INPUT,
        Depth.DETAIL,
        InPage("forget", "#id_redirect_link", event="input", other="#id_old_path"),
        "Redirect from|old_path|/admin/redirects/",
        [*ADD_REDIRECT, fill("#id_old_path", "/sale"), fill("#id_redirect_link", "https://example.test/")],
    ),
    Fault(
        "A site's name is not saved",
        Kind.LOST_SAVE,
        Depth.SUBMIT,
        OnRequest("POST", "^/admin/sites/", drops_field="site_name"),
        "site.name|/admin/sites/",
        [SETTINGS, tap("Sites"), tap("localhost"), fill("#id_site_name", "Shop"), SAVE, tap("localhost")],
    ),
    Fault(
        "Saving a new collection again fails",
        Kind.SERVER_ERROR,
        Depth.RECORD,
        OnRequest("POST", r"^/admin/collections/\d+/$", status=500),
        "/admin/collections/",
        [
            SETTINGS,
            tap("Collections"),
            tap("Add a collection"),
            fill("#id_name", "Press"),
            {"select": {"field": {"css": "#id_parent"}, "value": "Root"}},
            SAVE,
            tap("Press"),
            SAVE,
        ],
    ),
]
