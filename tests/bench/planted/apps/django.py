"""The faults planted in Django admin."""

from planted.fault import Depth, Fault, InPage, Kind, OnRequest, fill, tap, tap_css, throws

USERS = tap_css(".model-user th a")
USER = [USERS, tap("user001")]
ADD_GROUP = tap_css(".model-group a.addlink")
SAVE = tap_css("[name=_save]")

FAULTS = [
    Fault(
        "Recent actions is a translation key",
        Kind.RAW_TEXT,
        Depth.LANDING,
        InPage("rewrite", "#recent-actions-module h2", text="Recent actions", value="admin.index.recent_actions"),
        "recent_actions",
        [],
    ),
    Fault(
        "Add site is gone",
        Kind.BROKEN_LINK,
        Depth.SECTION,
        OnRequest("GET", "^/admin/sites/site/add/$", status=404),
        "/sites/site/add",
        [tap_css(".model-site a.addlink")],
    ),
    Fault(
        "The Redirects section is empty",
        Kind.EMPTY,
        Depth.SECTION,
        InPage("empty", "#content", page="^/admin/redirects/$"),
        "/admin/redirects/",
        [tap_css(".app-redirects a.section")],
    ),
    Fault(
        "Choose all permissions does nothing",
        Kind.DEAD,
        Depth.SECTION,
        InPage("swallow", "#id_permissions_add_all"),
        "Choose all",
        [ADD_GROUP, tap_css("#id_permissions_add_all")],
    ),
    Fault(
        "A user's history fails",
        Kind.SERVER_ERROR,
        Depth.DETAIL,
        OnRequest("GET", r"^/admin/auth/user/\d+/history/", status=500),
        r"/user/[^/]+/history",
        [*USER, tap("History")],
    ),
    Fault(
        "The calendar's icon is missing",
        Kind.MISSING_FILE,
        Depth.DETAIL,
        OnRequest("GET", "/icon-calendar.svg", status=404),
        "icon-calendar",
        USER,
    ),
    Fault(
        "A site's Save and continue is covered",
        Kind.COVERED,
        Depth.DETAIL,
        InPage("cover", "[name=_continue]", page=r"^/admin/sites/site/\d+/change/"),
        "Save and continue",
        [tap_css(".model-site th a"), tap("example.com")],
    ),
    throws(
        "The calendar's next month throws",
        Depth.MENU,
        "calendar.drawMonth",
        ".calendarnav-next",
        [*USER, tap_css("#calendarlink0"), tap_css(".calendarnav-next")],
    ),
    throws(
        "Typing in the sidebar's filter throws",
        Depth.GESTURE,
        "navItems.filterBy",
        "#nav-filter",
        [USERS, fill("#nav-filter", "gro")],
        event="input",
    ),
    Fault(
        "A search for users never answers",
        Kind.NO_ANSWER,
        Depth.SUBMIT,
        OnRequest("GET", r"^/admin/auth/user/\?(.*&)?q=[^&]"),
        r"/auth/user/\?|/auth/user/ .*Search|Search.* /admin/auth/user/",
        [USERS, fill("#searchbar", "user04"), tap("Search", "button")],
    ),
    Fault(
        "A user's first name is not saved",
        Kind.LOST_SAVE,
        Depth.SUBMIT,
        OnRequest("POST", r"^/admin/auth/user/\d+/change/", drops_field="first_name"),
        "first.name|/auth/user/",
        [*USER, fill("#id_first_name", "Ada"), SAVE, tap("user001")],
    ),
    Fault(
        "A refused redirect loses its path",
        Kind.LOST_INPUT,
        Depth.SUBMIT,
        InPage("forget", "form:has(.errornote) #id_old_path", event="shown"),
        "Redirect from|old_path|/redirects/redirect/",
        [tap_css(".model-redirect a.addlink"), fill("#id_old_path", "/sale/"), SAVE],
    ),
    Fault(
        "Saving a new group again fails",
        Kind.SERVER_ERROR,
        Depth.RECORD,
        OnRequest("POST", r"^/admin/auth/group/([4-9]|\d\d+)/change/", status=500),
        r"/group/[^/]+/change",
        [ADD_GROUP, fill("#id_name", "Reviewers"), SAVE, tap("Reviewers"), SAVE],
    ),
]
