//! Tests of choosing among lookalikes, on small screens that are written as outlines.

use retap_store::{Action, Element, Field, Locator, Rect, SearchTerm, Tree};

use super::*;
use crate::screen::assertions::judge;

/// One element to a line, as `role[,flag...] text`, indented by two spaces for each level.
pub(crate) fn screen(outline: &str) -> Tree {
    let element = |line: &str| {
        let written = line.trim_start();
        let (kind, text) = written.split_once(' ').unwrap_or((written, ""));
        let mut flags = kind.split(',');
        let role = flags.next().unwrap();
        let flags: Vec<&str> = flags.collect();
        let flag_value = |name: &str| flags.iter().find_map(|flag| flag.strip_prefix(name));
        let editable = role == "textbox";
        let is_named = editable || ["button", "link", "cell", "heading"].contains(&role);
        let mut element = Element {
            depth: (line.len() - written.len()) as u32 / 2,
            role: role.into(),
            label: if is_named { text.into() } else { String::new() },
            text: if editable { String::new() } else { text.into() },
            href: flag_value("to=").map_or(String::new(), |path| format!("http://a.test{path}")),
            class: flag_value("tag=").unwrap_or_default().into(),
            bounds: Rect {
                x: if flags.contains(&"parked") { -300 } else { 0 },
                y: 0,
                width: 50,
                height: 20,
            },
            clickable: editable || ["button", "link"].contains(&role),
            editable,
            enabled: !flags.contains(&"disabled"),
            hittable: true,
            inline: flags.contains(&"inline"),
            truncated: flags.contains(&"truncated"),
            ..Element::default()
        };
        if editable {
            element.value = Some(flag_value("value=").unwrap_or_default().into());
            element.field = Some(Box::new(Field::default()));
        }
        element
    };
    Tree {
        elements: outline.lines().map(element).collect(),
        ..Tree::default()
    }
}

fn locator(json: &str) -> Locator {
    serde_json::from_str(json).unwrap()
}

fn tap(target: &Locator, tree: &Tree) -> Result<usize, Refusal> {
    choose(target, tree, IntendedUse::Tap).map(|choice| choice.element)
}

/// A table with a name cell and one button in each row. The button of row `n` is element `3 * n + 2`.
fn table(names: &[&str], button: &str) -> Tree {
    let row = |name: &&str| format!("row\n  cell {name}\n  button {button}\n");
    screen(&names.iter().map(row).collect::<String>())
}

fn in_row(button: &str, row: &str) -> Locator {
    locator(&format!(
        r#"{{"label": "{button}", "within": {{"role": "row", "text": "{row}"}}}}"#
    ))
}

#[test]
fn a_row_with_that_very_cell_beats_one_that_only_contains_it() {
    let tree = table(&["Team North", "team", "Teams"], "Open");
    assert_eq!(tap(&in_row("Open", "Team"), &tree), Ok(5));
    let list = screen(
        "listitem Oat milk Open\n  button,inline Open\nlistitem Milk Open\n  button,inline Open",
    );
    let target = locator(r#"{"label": "Open", "within": {"role": "listitem", "text": "Milk"}}"#);
    assert_eq!(tap(&target, &list), Ok(3));
}

#[test]
fn a_partial_match_is_named_and_is_refused_for_a_destructive_control() {
    let choice = choose(
        &"Export".into(),
        &screen("button Export all"),
        IntendedUse::Tap,
    )
    .unwrap();
    assert!(choice.partial_match.unwrap().contains("\"Export all\""));
    let in_longer_row = choose(
        &in_row("Open", "Team"),
        &table(&["Team North"], "Open"),
        IntendedUse::Tap,
    );
    assert!(
        in_longer_row
            .unwrap()
            .partial_match
            .unwrap()
            .contains("Team North")
    );

    for (target, tree) in [
        ("Erase".into(), screen("button Erase every note")),
        ("notes".into(), screen("button Remove all notes")),
        ("Pay".into(), screen("button Pay for a year")),
        ("删除".into(), screen("button 删除账户")),
        (
            "Erase".into(),
            screen("button Erase every note\n  text,inline,tag=b Erase"),
        ),
        (in_row("Remove", "Team"), table(&["Team North"], "Remove")),
        (
            in_row("Unpublish", "Team"),
            table(&["Team North"], "Unpublish"),
        ),
    ] {
        let refusal = tap(&target, &tree);
        assert!(
            matches!(refusal, Err(Refusal::Destructive { .. })),
            "{target}: {refusal:?}"
        );
    }
    for name in ["erase", "🗑 Erase…"] {
        let whole = choose(
            &"Erase".into(),
            &screen(&format!("button {name}")),
            IntendedUse::Tap,
        );
        assert_eq!(whole.unwrap().partial_match, None);
    }
}

#[test]
fn different_controls_are_listed_with_a_selector_that_finds_each() {
    let tree = table(&["Kim", "Lee"], "Edit");
    let target = "Edit".into();
    let refusal = tap(&target, &tree).unwrap_err();
    assert_eq!(refusal, Refusal::Ambiguous(vec![2, 5]));
    let message = refusal
        .into_failure(&target, &tree, IntendedUse::Tap)
        .message;
    let second = r#"{role: button, label: "Edit", exact: true, within: {role: row, text: "Lee", exact: true}}"#;
    assert_eq!(message.lines().last(), Some(second));
    assert_eq!(tap(&describe_durable(&tree, 5), &tree), Ok(5));

    let fields = screen("textbox City\ntextbox City");
    assert!(choose(&"City".into(), &fields, IntendedUse::Type).is_err());
    for links in [
        "link,to=/a Go\nlink,to=/b Go",
        "link,to=/# Go\nlink,to=/# Go",
    ] {
        assert!(tap(&"Go".into(), &screen(links)).is_err(), "{links}");
    }
}

#[test]
fn matches_that_a_person_would_not_confuse_are_not_ambiguous() {
    for (outline, meant) in [
        ("link,to=/a Go\nlink,to=/a Go", 0),
        ("button,disabled Go\nbutton Go", 1),
        ("button Go\ndialog\n  button Go", 2),
        ("button,parked Go\nbutton Go", 1),
        ("heading Go\nbutton Go", 1),
        ("text Go\nbutton\n  text Go", 2),
    ] {
        assert_eq!(tap(&"Go".into(), &screen(outline)), Ok(meant), "{outline}");
    }
}

#[test]
fn a_saved_selector_finds_its_own_row_or_nothing_on_later_data() {
    let today = table(&["Team"], "Hide");
    for written in ["Hide".into(), in_row("Hide", "Team"), describe(&today, 2)] {
        let saved = make_durable(&written, &today, 2, IntendedUse::Tap);
        assert_eq!(tap(&saved, &table(&["Team North", "Team"], "Hide")), Ok(5));
        let without_it = table(&["Team North"], "Hide");
        assert_eq!(tap(&saved, &without_it), Err(Refusal::NotFound), "{saved}");
    }
    let link = screen("link,to=/a Team");
    let saved = make_durable(&"team".into(), &link, 0, IntendedUse::Tap);
    assert_eq!(
        tap(&saved, &screen("link,to=/b Team North")),
        Err(Refusal::NotFound)
    );
}

#[test]
fn a_control_in_a_card_with_no_container_is_saved_by_the_cards_title() {
    for title in ["heading,tag=h3", "text,tag=span"] {
        let cards = |names: &[&str]| {
            let card = |name: &&str| format!("{title} {name}\nparagraph Live\nbutton Hide\n");
            let cards: String = names.iter().map(card).collect();
            screen(&format!("heading,tag=h1 Teams\n{cards}"))
        };
        let saved = describe_durable(&cards(&["Team", "Other"]), 3);
        assert_eq!(
            tap(&saved, &cards(&["Team North", "Team"])),
            Ok(6),
            "{saved}"
        );
        assert_eq!(tap(&saved, &cards(&["Team North"])), Err(Refusal::NotFound));
    }
    let target = locator(r#"{"label": "Hide", "after": "Team"}"#);
    let is_hidden_already = screen("text Team\nbutton Show\ntext Other\nbutton Hide");
    assert_eq!(tap(&target, &is_hidden_already), Err(Refusal::NotFound));
}

#[test]
fn an_absence_holds_on_a_partly_read_screen_only_where_it_was_searched() {
    let mut tree = screen("banner\n  text Shop\ntable,truncated\n  row");
    tree.truncated = true;
    let is_absent = |json: &str, tree: &Tree| {
        let target = locator(json);
        judge(&Action::AssertAbsent { target }, tree).is_ok()
    };
    assert!(!is_absent(r#""Oops""#, &tree));
    tree.searched = vec![
        SearchTerm::Role("banner".into()),
        SearchTerm::Role("table".into()),
    ];
    assert!(is_absent(
        r#"{"text": "Oops", "within": {"role": "banner"}}"#,
        &tree
    ));
    assert!(!is_absent(
        r#"{"text": "Oops", "within": {"role": "table"}}"#,
        &tree
    ));
    assert!(!is_absent(r#"{"role": "table", "text": "Oops"}"#, &tree));
    tree.searched.push(SearchTerm::Text("Oops".into()));
    assert!(is_absent(r#""Oops""#, &tree));
}

#[test]
fn a_fields_text_is_its_value_and_never_its_label_or_hint() {
    let mut tree = screen("textbox Street name\ntextbox,value=120 Amount");
    // Android reports an empty field's hint as its text.
    tree.elements[0].text = "Street name".into();
    let contains = |target: &str, contains: &str| {
        let action = Action::AssertText {
            target: target.into(),
            check: retap_store::TextCheck::Contains(contains.into()),
        };
        judge(&action, &tree).is_ok()
    };
    assert!(contains("Amount", "120"));
    assert!(!contains("Amount", "12") && !contains("Amount", "Amount"));
    assert!(!contains("Street name", "Street"));
}

#[test]
fn an_error_page_passes_only_for_a_screen_that_is_named_as_an_error() {
    let is_screen = |name: &str, status: Option<u16>, outline: &str| {
        let tree = Tree {
            location: "http://a.test/orders".into(),
            title: "Shop".into(),
            error_status: status,
            ..screen(outline)
        };
        judge(&Action::AssertScreen { name: name.into() }, &tree).is_ok()
    };
    let missing = "heading,tag=h1 Page not found";
    assert!(is_screen("orders", None, "heading,tag=h1 Orders"));
    assert!(!is_screen("orders", Some(404), missing) && !is_screen("Shop", Some(404), missing));
    assert!(is_screen("Page not found", Some(404), missing));
    assert!(!is_screen("orders", None, "heading Something went wrong"));
    assert!(is_screen(
        "orders",
        None,
        "heading Orders\ntext Failed to load the map"
    ));
    assert!(is_screen("orders", Some(422), "textbox Amount"));
    assert!(!is_screen("orders", Some(500), "textbox Search"));
}
