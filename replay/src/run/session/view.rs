//! Chooses which lines of a screen fit into a reply.

use std::collections::{HashMap, HashSet};

use retap_engine::screen::locate::fold;
use retap_engine::screen::outline::{self, Line};
use retap_store::text::clip;

use super::entries::{Entry, Kind, ListItem, Visibility};

/// The most characters of one text in a whole screen, a list of changes and a full tree.
pub(super) const SCREEN_WIDTH: usize = 100;
pub(super) const CHANGE_WIDTH: usize = 400;
pub(super) const FULL_WIDTH: usize = 2000;

/// The size of a view in bytes. An MCP result holds its lines twice, as text and as structured
/// data, and must stay under 8 kB.
const BUDGET: usize = 2800;
const OUT_OF_VIEW_BUDGET: usize = 600;
/// The bytes reserved for the first text of a page, which often shows the result of a step.
const PROSE_RESERVE: usize = 700;
const PAGE_BUDGET: usize = 7000;

/// How many items of a long list are shown.
const ITEMS_KEPT: usize = 10;
const REMOVED_LISTED: usize = 3;
const REMOVED_WIDTH: usize = 70;

/// How many items were left out of each long list, by the index of the list's element.
type Folds = HashMap<usize, usize>;

#[derive(Debug, Default)]
pub(super) struct View {
    pub lines: Vec<String>,
    /// How many lines were left out.
    pub omitted: usize,
}

/// Shows what is in view, and then the controls and headings that scrolling would reveal.
///
/// A landmark whose digest is in `seen_landmarks` is collapsed to one line.
pub(super) fn screen(entries: &[Entry], seen_landmarks: &HashSet<u64>) -> View {
    let entries = collapse_landmarks(entries, seen_landmarks);
    let is_candidate = |entry: &&Entry| match entry.visibility {
        Visibility::InView => true,
        Visibility::OutOfView => entry.kind != Kind::Text,
        Visibility::Covered => false,
    };
    let candidates: Vec<&Entry> = entries.iter().filter(is_candidate).collect();
    let (chosen, mut folds) = choose(&candidates, OUT_OF_VIEW_BUDGET);
    let (in_view, out_of_view): (Vec<&Entry>, Vec<&Entry>) = chosen
        .iter()
        .partition(|entry| entry.visibility == Visibility::InView);

    let plain = |entry: &Entry| entry.text.clone();
    let mut lines = with_folds(&in_view, &folds, plain);
    if !out_of_view.is_empty() {
        // A list that is partly in view already has its count of omitted items.
        for item in in_view.iter().filter_map(|entry| entry.item) {
            folds.remove(&item.list);
        }
        lines.push("out of view:".into());
        lines.extend(with_folds(&out_of_view, &folds, plain));
    }
    View {
        lines,
        omitted: entries.len() - chosen.len(),
    }
}

fn collapse_landmarks(entries: &[Entry], seen_landmarks: &HashSet<u64>) -> Vec<Entry> {
    let mut collapsed = Vec::new();
    for group in entries.chunk_by(|one, next| one.landmark == next.landmark) {
        let was_seen = group[0]
            .landmark
            .is_some_and(|landmark| seen_landmarks.contains(&landmark.digest));
        let controls = group
            .iter()
            .filter(|entry| entry.kind == Kind::Control)
            .count();
        let first_in_view = group
            .iter()
            .find(|entry| entry.visibility == Visibility::InView);
        if was_seen
            && controls > 2
            && let Some(first) = first_in_view
        {
            let start = clip(&first.text, REMOVED_WIDTH);
            let text = format!(
                "… {} lines as on the last screen, from {start}",
                group.len()
            );
            collapsed.push(Entry {
                text,
                kind: Kind::Control,
                item: None,
                ..first.clone()
            });
        } else {
            collapsed.extend_from_slice(group);
        }
    }
    collapsed
}

/// Shows the lines that were added (`+`), changed (`~`) or removed (`-`).
///
/// Returns `None` if so much changed that the whole screen is shorter to read. A line that only
/// came into view counts as added if the step was a scroll, or if nothing else changed.
pub(super) fn changes(before: &[Entry], after: &[Entry], is_scroll: bool) -> Option<View> {
    let old_lines = comparable(before);
    let new_lines = comparable(after);
    let changes = outline::changes(&old_lines, &new_lines);
    let mut removed: Vec<&Entry> = Vec::new();
    let mut added: Vec<&Entry> = Vec::new();
    for change in &changes {
        removed.extend(change.before.iter().map(|line| &before[line.element]));
        added.extend(change.after.iter().map(|line| &after[line.element]));
    }
    let is_mostly_replaced =
        added.len() * 3 > after.len() * 2 && removed.len() * 3 > before.len() * 2;
    if is_mostly_replaced {
        return None;
    }
    if is_scroll || changes.is_empty() {
        added.extend(newly_in_view(before, after));
        added.sort_by_key(|entry| entry.element);
        added.dedup_by_key(|entry| entry.element);
    }

    // A control that was both removed and added has changed or moved.
    let altered = &ref_numbers(&removed) & &ref_numbers(&added);
    let is_altered = |entry: &Entry| entry.number.is_some_and(|number| altered.contains(&number));
    let old_texts: HashSet<&str> = removed.iter().map(|entry| entry.text.as_str()).collect();
    removed.retain(|entry| !is_altered(entry));
    let with_marker = |entry: &Entry| {
        let text = entry.text.as_str();
        if !is_altered(entry) {
            format!("+ {text}")
        } else if !old_texts.contains(text) {
            format!("~ {text}")
        } else if let Some(container) = entry.container {
            format!("~ {text} moved, and is in @{container}")
        } else {
            format!("~ {text} moved")
        }
    };

    let (chosen, folds) = choose(&added, BUDGET);
    let mut lines = with_folds(&chosen, &folds, with_marker);
    for entry in removed.iter().take(REMOVED_LISTED) {
        lines.push(format!("- {}", clip(&entry.text, REMOVED_WIDTH)));
    }
    if removed.len() > REMOVED_LISTED {
        lines.push(format!("- … {} more", removed.len() - REMOVED_LISTED));
    }
    Some(View {
        lines,
        omitted: added.len() - chosen.len(),
    })
}

fn ref_numbers(entries: &[&Entry]) -> HashSet<u32> {
    entries.iter().filter_map(|entry| entry.number).collect()
}

fn newly_in_view<'a>(before: &[Entry], after: &'a [Entry]) -> impl Iterator<Item = &'a Entry> {
    let is_in_view = |entry: &&Entry| entry.visibility == Visibility::InView && !entry.ticking;
    let seen: HashSet<String> = before
        .iter()
        .filter(is_in_view)
        .map(|entry| entry.text.clone())
        .collect();
    after
        .iter()
        .filter(is_in_view)
        .filter(move |entry| !seen.contains(&entry.text))
}

/// Returns one page, counted from 1, of the lines that contain `query`, and the number of pages.
pub(super) fn page(entries: &[Entry], query: Option<&str>, number: usize) -> (View, usize) {
    let query = query.map(fold);
    let mut view = View::default();
    let mut pages = 1;
    let mut used = 0;
    for entry in entries {
        if let Some(query) = &query
            && !fold(&entry.text).contains(query)
        {
            continue;
        }
        if used > 0 && used + entry.text.len() > PAGE_BUDGET {
            pages += 1;
            used = 0;
        }
        used += entry.text.len() + 1;
        if pages == number {
            view.lines.push(entry.text.clone());
        } else {
            view.omitted += 1;
        }
    }
    (view, pages)
}

fn comparable(entries: &[Entry]) -> Vec<Line> {
    let line = |(element, entry): (usize, &Entry)| Line {
        element,
        depth: 0,
        text: String::new(),
        key: entry.text.clone(),
        ticking: entry.ticking,
    };
    entries.iter().enumerate().map(line).collect()
}

/// Returns the entries that fit the budget, in document order, and what was left out of long lists.
fn choose<'a>(candidates: &[&'a Entry], out_of_view_budget: usize) -> (Vec<&'a Entry>, Folds) {
    let mut chosen = Vec::new();
    let mut used = 0;
    let mut used_out_of_view = 0;
    let mut shown_items: HashMap<usize, HashSet<ListItem>> = HashMap::new();
    for entry in by_priority(candidates) {
        let cost = entry.text.len() + 3;
        let counts_as_in_view =
            entry.visibility == Visibility::InView || entry.kind == Kind::Notice;
        let cost_out_of_view = if counts_as_in_view { 0 } else { cost };
        if used + cost > BUDGET || used_out_of_view + cost_out_of_view > out_of_view_budget {
            continue;
        }
        if let Some(item) = entry.item {
            let shown = shown_items.entry(item.list).or_default();
            if shown.len() >= ITEMS_KEPT && !shown.contains(&item) {
                continue;
            }
            shown.insert(item);
        }
        used += cost;
        used_out_of_view += cost_out_of_view;
        chosen.push(entry);
    }
    chosen.sort_by_key(|entry| entry.element);

    let all_items: HashSet<ListItem> = candidates.iter().filter_map(|entry| entry.item).collect();
    let mut folds = Folds::new();
    for item in all_items {
        if let Some(shown) = shown_items.get(&item.list)
            && !shown.contains(&item)
        {
            *folds.entry(item.list).or_default() += 1;
        }
    }
    (chosen, folds)
}

/// Sorts the entries so that the most important come first.
fn by_priority<'a>(entries: &[&'a Entry]) -> Vec<&'a Entry> {
    let opening = opening_prose(entries);
    let mut ranked = entries.to_vec();
    ranked.sort_by_key(|entry| {
        (
            entry.kind != Kind::Notice,
            entry.visibility,
            !opening.contains(&entry.element),
            entry.kind,
            entry.item.is_some(),
        )
    });
    ranked
}

/// Returns the elements of the first headings and texts in view, up to [`PROSE_RESERVE`].
fn opening_prose(entries: &[&Entry]) -> HashSet<usize> {
    let mut elements = HashSet::new();
    let mut length = 0;
    for entry in entries {
        let is_prose = matches!(entry.kind, Kind::Heading | Kind::Text)
            && entry.visibility == Visibility::InView
            && entry.item.is_none()
            && entry.landmark.is_none();
        if !is_prose {
            continue;
        }
        length += entry.text.len();
        if length > PROSE_RESERVE {
            break;
        }
        elements.insert(entry.element);
    }
    elements
}

/// Formats the entries, and adds the count of omitted items after each folded list.
fn with_folds(entries: &[&Entry], folds: &Folds, format: impl Fn(&Entry) -> String) -> Vec<String> {
    let list_of = |entry: &Entry| entry.item.map(|item| item.list);
    let mut lines = Vec::new();
    for group in entries.chunk_by(|one, next| list_of(one) == list_of(next)) {
        lines.extend(group.iter().map(|entry| format(entry)));
        if let Some(list) = list_of(group[0])
            && let Some(count) = folds.get(&list)
        {
            lines.push(format!("… {count} more items"));
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::super::entries::entries;
    use super::super::hierarchy::sketch;
    use super::super::refs::Refs;
    use super::*;

    fn listed(refs: &mut Refs, lines: &str) -> Vec<Entry> {
        let tree = sketch(lines);
        refs.follow(&tree);
        entries(&tree, refs, SCREEN_WIDTH)
    }

    fn first_screen(lines: &str) -> View {
        screen(&listed(&mut Refs::default(), lines), &HashSet::new())
    }

    #[test]
    fn a_message_is_kept_on_a_screen_full_of_controls() {
        let links: String = (0..400)
            .map(|number| format!("link user{number}\n"))
            .collect();
        assert_eq!(
            first_screen(&format!("text Saved\n{links}")).lines[0],
            r#""Saved""#
        );
    }

    #[test]
    fn navigation_that_the_last_screen_had_takes_one_line() {
        let page = |own: &str| format!("navigation\n  link A\n  link B\n  link C\n{own}");
        let before = listed(&mut Refs::default(), &page("button One"));
        let seen_landmarks = before
            .iter()
            .filter_map(|entry| Some(entry.landmark?.digest))
            .collect();
        let view = screen(
            &listed(&mut Refs::default(), &page("button Two")),
            &seen_landmarks,
        );
        assert_eq!(
            view.lines,
            [
                r#"… 3 lines as on the last screen, from @1 link "A""#,
                r#"@4 button "Two""#
            ]
        );
        assert_eq!(
            screen(
                &listed(&mut Refs::default(), &page("  link D")),
                &seen_landmarks
            )
            .lines
            .len(),
            4
        );
    }

    #[test]
    fn a_scroll_shows_what_came_into_view() {
        let mut refs = Refs::default();
        let before = listed(&mut refs, "link A\nlink B\n~link C");
        let view = changes(&before, &listed(&mut refs, "~link A\nlink B\nlink C"), true).unwrap();
        assert_eq!(view.lines, [r#"+ @3 link "C""#]);
    }

    #[test]
    fn what_is_in_view_comes_first_and_a_row_is_one_line() {
        let sketch = "~link Top\n~text Intro\nheading Users\nrow\n  cell Ada\n    link Ada\n  cell admin\nlist";
        let view = first_screen(sketch);
        assert_eq!(
            view.lines,
            [
                r#"heading "Users""#,
                r#"@2 link "Ada" | "admin""#,
                "out of view:",
                r#"@1 link "Top""#
            ]
        );
        assert_eq!(view.omitted, 1);
    }

    #[test]
    fn a_long_list_is_folded_and_leaves_room_for_the_control_after_it() {
        let rows: String = (0..500)
            .map(|number| format!("  listitem\n    link user{number}\n"))
            .collect();
        let view = first_screen(&format!("list\n{rows}button Next"));
        assert_eq!(
            view.lines[ITEMS_KEPT..],
            ["… 490 more items", r#"@501 button "Next""#]
        );
    }

    #[test]
    fn controls_outrank_text_when_the_screen_is_over_budget() {
        let prose: String = (0..300)
            .map(|number| format!("text {number} {}\n", "語".repeat(300)))
            .collect();
        let view = first_screen(&format!("{prose}button Accept"));
        assert!(view.lines.join("\n").len() <= BUDGET);
        assert_eq!(view.lines.last().unwrap(), r#"@1 button "Accept""#);
    }

    #[test]
    fn changes_name_what_came_changed_and_went() {
        let mut refs = Refs::default();
        let before = listed(
            &mut refs,
            "heading Form\ntext Note\ntext Help\ntextbox Due\nbutton Save",
        );
        let mut tree = sketch("heading Form\ntext Note\ntext Help\ntextbox Due\nalert Saved");
        tree.elements[3].value = Some("2026-01-02".into());
        refs.follow(&tree);
        let view = changes(&before, &entries(&tree, &refs, SCREEN_WIDTH), false).unwrap();
        assert_eq!(
            view.lines,
            [
                r#"~ @1 textbox "Due" = "2026-01-02""#,
                r#"+ alert "Saved""#,
                r#"- @2 button "Save""#
            ]
        );
        assert!(changes(&before, &before, false).unwrap().lines.is_empty());
    }

    #[test]
    fn a_control_that_moved_says_where_to() {
        let mut refs = Refs::default();
        let before = listed(
            &mut refs,
            "button From\n  link Ada\nbutton To\n  link Bo\ntext End",
        );
        let after = listed(
            &mut refs,
            "button From\nbutton To\n  link Bo\n  link Ada\ntext End",
        );
        assert_eq!(
            changes(&before, &after, false).unwrap().lines,
            [r#"~ @2 link "Ada" moved, and is in @3"#]
        );
    }

    #[test]
    fn the_pages_of_a_full_tree_hold_every_line_once() {
        let rows: String = (0..900)
            .map(|number| format!("~link user{number}\n"))
            .collect();
        let all = listed(&mut Refs::default(), &rows);
        let (_, pages) = page(&all, None, 1);
        let lines: Vec<String> = (1..=pages)
            .flat_map(|number| page(&all, None, number).0.lines)
            .collect();
        assert!(pages > 1 && lines.iter().eq(all.iter().map(|entry| &entry.text)));
        assert_eq!(
            page(&all, Some("USER899"), 1).0.lines,
            [r#"@900 link "user899""#]
        );
    }
}
