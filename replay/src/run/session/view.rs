//! Chooses which lines of a screen a result carries.

use std::collections::{HashMap, HashSet};

use retap_engine::screen::locate::fold;
use retap_engine::screen::outline::{self, Line};
use retap_store::text::clip;

use super::entries::{Entry, Kind, Place};

/// In characters, for each text of an element.
pub(super) const SCREEN_WIDTH: usize = 100;
pub(super) const CHANGE_WIDTH: usize = 400;
pub(super) const FULL_WIDTH: usize = 2000;

/// In bytes. An MCP result carries its lines twice, as text and as structure, and stays under 8 kB.
const BUDGET: usize = 2800;
const OUT_OF_VIEW_BUDGET: usize = 600;
/// The first words of a page often say how a step went, so they are kept however many controls there are.
const PROSE_RESERVE: usize = 700;
const PAGE_BUDGET: usize = 7000;

const ITEMS_KEPT: usize = 10;
const REMOVED_LISTED: usize = 3;
const REMOVED_WIDTH: usize = 70;

#[derive(Debug, Default)]
pub(super) struct View {
    pub lines: Vec<String>,
    /// How many lines were left out.
    pub omitted: usize,
}

/// What is in view, and then the controls and headings that a scroll would bring into view.
///
/// A landmark whose digest is `familiar` takes one line.
pub(super) fn screen(entries: &[Entry], familiar: &HashSet<u64>) -> View {
    let entries = &without_familiar(entries, familiar);
    let is_worth_a_line = |entry: &&Entry| match entry.place {
        Place::InView => true,
        Place::OutOfView => entry.kind != Kind::Text,
        Place::Covered => false,
    };
    let candidates: Vec<&Entry> = entries.iter().filter(is_worth_a_line).collect();
    let (chosen, folded) = choose(&candidates, OUT_OF_VIEW_BUDGET);
    let (in_view, out_of_view): (Vec<&Entry>, Vec<&Entry>) =
        chosen.iter().partition(|it| it.place == Place::InView);
    let mut lines = with_folds(&in_view, &folded, |entry| entry.text.clone());
    if !out_of_view.is_empty() {
        lines.push("out of view:".into());
        let folded_here = |list: &usize| {
            !in_view
                .iter()
                .any(|entry| entry.item.is_some_and(|item| item.0 == *list))
        };
        let folded = folded
            .into_iter()
            .filter(|(list, _)| folded_here(list))
            .collect();
        lines.extend(with_folds(&out_of_view, &folded, |entry| {
            entry.text.clone()
        }));
    }
    View {
        lines,
        omitted: entries.len() - chosen.len(),
    }
}

fn without_familiar(entries: &[Entry], familiar: &HashSet<u64>) -> Vec<Entry> {
    let shortened = |run: &[Entry]| {
        let controls = run
            .iter()
            .filter(|entry| entry.kind == Kind::Control)
            .count();
        let is_familiar = run[0]
            .landmark
            .is_some_and(|landmark| familiar.contains(&landmark.digest));
        let Some(first) = run
            .iter()
            .find(|entry| entry.place == Place::InView)
            .filter(|_| is_familiar && controls > 2)
        else {
            return run.to_vec();
        };
        let text = format!(
            "… {} lines as on the last screen, from {}",
            run.len(),
            clip(&first.text, REMOVED_WIDTH)
        );
        vec![Entry {
            text,
            kind: Kind::Control,
            item: None,
            ..first.clone()
        }]
    };
    entries
        .chunk_by(|one, next| one.landmark == next.landmark)
        .flat_map(shortened)
        .collect()
}

/// Lines that came (`+`), changed (`~`) or went (`-`); `None` if so much changed that the screen is shorter to read.
///
/// What merely came into view counts as come if the step was a scroll, or if nothing else changed.
pub(super) fn changes(before: &[Entry], after: &[Entry], is_scroll: bool) -> Option<View> {
    let (old, new) = (comparable(before), comparable(after));
    let changes = outline::changes(&old, &new);
    let mut removed: Vec<&Entry> = changes
        .iter()
        .flat_map(|it| &it.before)
        .map(|it| &before[it.element])
        .collect();
    let mut added: Vec<&Entry> = changes
        .iter()
        .flat_map(|it| &it.after)
        .map(|it| &after[it.element])
        .collect();
    if added.len() * 3 > after.len() * 2 && removed.len() * 3 > before.len() * 2 {
        return None;
    }
    if is_scroll || changes.is_empty() {
        added.extend(newly_in_view(before, after));
        added.sort_by_key(|entry| entry.element);
        added.dedup_by_key(|entry| entry.element);
    }
    let numbers = |entries: &[&Entry]| {
        entries
            .iter()
            .filter_map(|entry| entry.number)
            .collect::<HashSet<_>>()
    };
    let altered = &numbers(&removed) & &numbers(&added);
    let is_altered = |entry: &Entry| entry.number.is_some_and(|number| altered.contains(&number));
    let old_texts: HashSet<&str> = removed.iter().map(|entry| entry.text.as_str()).collect();
    removed.retain(|entry| !is_altered(entry));
    let (chosen, folded) = choose(&added, BUDGET);
    let marked = |entry: &Entry| match (
        is_altered(entry),
        old_texts.contains(entry.text.as_str()),
        entry.holder,
    ) {
        (false, ..) => format!("+ {}", entry.text),
        (true, false, _) => format!("~ {}", entry.text),
        (true, true, None) => format!("~ {} moved", entry.text),
        (true, true, Some(holder)) => format!("~ {} moved, and is in @{holder}", entry.text),
    };
    let mut lines = with_folds(&chosen, &folded, marked);
    lines.extend(
        removed
            .iter()
            .take(REMOVED_LISTED)
            .map(|entry| format!("- {}", clip(&entry.text, REMOVED_WIDTH))),
    );
    if removed.len() > REMOVED_LISTED {
        lines.push(format!("- … {} more", removed.len() - REMOVED_LISTED));
    }
    Some(View {
        lines,
        omitted: added.len() - chosen.len(),
    })
}

fn newly_in_view<'a>(before: &[Entry], after: &'a [Entry]) -> impl Iterator<Item = &'a Entry> {
    let is_in_view = |entry: &&Entry| entry.place == Place::InView && !entry.ticking;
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

/// One page, counted from 1, of the lines that hold `sought`, and how many pages there are.
pub(super) fn page(entries: &[Entry], sought: Option<&str>, number: usize) -> (View, usize) {
    let sought = sought.map(fold);
    let matching = entries.iter().filter(|entry| {
        sought
            .as_ref()
            .is_none_or(|it| fold(&entry.text).contains(it))
    });
    let (mut view, mut pages, mut used) = (View::default(), 1, 0);
    for entry in matching {
        if used > 0 && used + entry.text.len() > PAGE_BUDGET {
            (pages, used) = (pages + 1, 0);
        }
        used += entry.text.len() + 1;
        match pages == number {
            true => view.lines.push(entry.text.clone()),
            false => view.omitted += 1,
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

/// The entries that fit, in document order, and for each long list how many of its items do not.
fn choose<'a>(
    candidates: &[&'a Entry],
    out_of_view_budget: usize,
) -> (Vec<&'a Entry>, HashMap<usize, usize>) {
    let mut ranked = candidates.to_vec();
    let is_prose = |entry: &&&Entry| {
        entry.kind > Kind::Control
            && entry.place == Place::InView
            && entry.item.is_none()
            && entry.landmark.is_none()
    };
    let running_total = |total: &mut usize, entry: &&Entry| {
        *total += entry.text.len();
        (*total <= PROSE_RESERVE).then_some(entry.element)
    };
    let opening: HashSet<usize> = candidates
        .iter()
        .filter(is_prose)
        .scan(0, running_total)
        .collect();
    ranked.sort_by_key(|entry| {
        (
            entry.kind != Kind::Notice,
            entry.place,
            !opening.contains(&entry.element),
            entry.kind,
            entry.item.is_some(),
        )
    });
    let (mut chosen, mut used, mut used_out_of_view) = (Vec::new(), 0, 0);
    let mut kept: HashMap<usize, HashSet<usize>> = HashMap::new();
    for entry in ranked {
        let cost = entry.text.len() + 3;
        let cost_out_of_view = if entry.place == Place::InView || entry.kind == Kind::Notice {
            0
        } else {
            cost
        };
        if used + cost > BUDGET || used_out_of_view + cost_out_of_view > out_of_view_budget {
            continue;
        }
        if let Some((list, item)) = entry.item {
            let items = kept.entry(list).or_default();
            if items.len() >= ITEMS_KEPT && !items.contains(&item) {
                continue;
            }
            items.insert(item);
        }
        (used, used_out_of_view) = (used + cost, used_out_of_view + cost_out_of_view);
        chosen.push(entry);
    }
    chosen.sort_by_key(|entry| entry.element);
    let mut folded: HashMap<usize, usize> = HashMap::new();
    for (list, item) in candidates
        .iter()
        .filter_map(|entry| entry.item)
        .collect::<HashSet<_>>()
    {
        if kept.get(&list).is_some_and(|items| !items.contains(&item)) {
            *folded.entry(list).or_default() += 1;
        }
    }
    (chosen, folded)
}

fn with_folds(
    entries: &[&Entry],
    folded: &HashMap<usize, usize>,
    text: impl Fn(&Entry) -> String,
) -> Vec<String> {
    let list_of = |entry: &Entry| entry.item.map(|(list, _)| list);
    let mut lines = Vec::new();
    for run in entries.chunk_by(|one, next| list_of(one) == list_of(next)) {
        lines.extend(run.iter().map(|entry| text(entry)));
        lines.extend(
            list_of(run[0])
                .and_then(|list| folded.get(&list))
                .map(|count| format!("… {count} more items")),
        );
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::super::entries::entries;
    use super::super::refs::Refs;
    use super::super::shape::sketch;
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
        let familiar = before
            .iter()
            .filter_map(|entry| Some(entry.landmark?.digest))
            .collect();
        let view = screen(
            &listed(&mut Refs::default(), &page("button Two")),
            &familiar,
        );
        assert_eq!(
            view.lines,
            [
                r#"… 3 lines as on the last screen, from @1 link "A""#,
                r#"@4 button "Two""#
            ]
        );
        assert_eq!(
            screen(&listed(&mut Refs::default(), &page("  link D")), &familiar)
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
