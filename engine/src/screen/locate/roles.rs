//! The roles that an element can have, on any platform.

#[rustfmt::skip]
pub const ROLES: &[&str] = &[
    "alert", "alertdialog", "application", "article", "banner", "blockquote", "button", "caption", "cell", "checkbox",
    "columnheader", "combobox", "complementary", "contentinfo", "definition", "dialog", "document", "feed", "figure",
    "form", "generic", "grid", "gridcell", "group", "heading", "image", "img", "link", "list", "listbox", "listitem",
    "log", "main", "marquee", "math", "menu", "menubar", "menuitem", "menuitemcheckbox", "menuitemradio", "meter",
    "navigation", "note", "option", "paragraph", "progressbar", "radio", "radiogroup", "region", "row", "rowgroup",
    "rowheader", "scrollbar", "search", "searchbox", "separator", "slider", "spinbutton", "status", "switch", "tab",
    "table", "tablist", "tabpanel", "term", "text", "textbox", "timer", "toolbar", "tooltip", "tree", "treegrid",
    "treeitem",
];

#[test]
fn every_role_that_a_page_can_give_is_listed() {
    let script = include_str!("../../platform/web/page/roles.js");
    let lists = script.split("_ROLES = wordSet(").skip(1);
    let given: Vec<&str> = lists
        .filter_map(|rest| rest.split('"').nth(1))
        .flat_map(str::split_whitespace)
        .collect();
    assert!(given.contains(&"button") && given.contains(&"row"));
    for role in given {
        assert!(ROLES.contains(&role), "{role}");
    }
}
