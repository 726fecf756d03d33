//! Finds garbled text on the screens that were examined.

use std::collections::HashSet;

use retap_store::text::clip;
use retap_store::{Action, Rect, Result, Severity, Tree};

use super::Sighting;
use super::log::{Log, route_of};
use crate::screen::page::address;
use crate::screen::symptoms::{self, Garbled, GarbledKind};
use crate::screen::volatile::stable_form;

const GARBLED_TEXT: &str = "garbled_text";
const MAX_QUOTED_CHARS: usize = 100;

pub(super) fn check<'a>(log: &'a Log<'a>) -> Result<Vec<Sighting<'a>>> {
    let mut sightings = Vec::new();
    let mut typed: Vec<&str> = Vec::new();
    let mut judged = HashSet::new();
    for interaction in log.interactions() {
        let span = interaction.acting_step();
        if let Action::Type { text, .. } = &span.step.action {
            typed.push(text);
        }
        let Some(screen) = interaction.screen else {
            continue;
        };
        // Only an inspection tells where a web page shows code.
        let inspection = interaction.inspections().last();
        let is_examined = inspection.is_some() || address(&screen.location).is_none();
        if !is_examined || log.shows_file(screen) || !judged.insert(screen.tree) {
            continue;
        }
        let code_blocks = inspection.map_or(&[][..], |inspection| &inspection.code_blocks);
        let tree = log.tree(screen.tree)?;
        // One fault often shows in every row of a list, so each part of the page gives one sighting of a kind.
        let mut seen = HashSet::new();
        let mut found = symptoms::garbled_texts(&tree);
        found.retain(|garbled| {
            let is_echo = typed.iter().any(|text| text.contains(&garbled.token));
            let is_quoted =
                is_in_code(&tree, garbled.element, code_blocks) && !garbled.is_bare_object(&tree);
            !is_echo && !is_quoted
        });
        for garbled in &found {
            let is_in_frame = symptoms::is_within(&tree, garbled.element, symptoms::is_page_frame);
            if seen.insert((family(garbled), is_in_frame)) {
                let place = if is_in_frame {
                    "every page".into()
                } else {
                    place(garbled, &found, &tree)
                };
                let sighting = describe(garbled, &tree, &place);
                sightings.push(sighting.at(Some(span.index), Some(screen)));
            }
        }
    }
    Ok(sightings)
}

/// Whether the element is part of a block of code, or stands for one that the tree leaves out because it has the
/// same text. Code that the tree lists has been allowed for already.
fn is_in_code(tree: &Tree, index: usize, code_blocks: &[Rect]) -> bool {
    let bounds = tree.elements[index].bounds;
    let is_inside = |block: &Rect| bounds.contains(block.center());
    let is_around = |block: &Rect| block.contains(bounds.center()) && block.width >= bounds.width;
    let has_parts = !tree.descendants(index).is_empty();
    code_blocks
        .iter()
        .any(|block| is_around(block) || (!has_parts && is_inside(block)))
}

/// Names what went wrong. All the keys or placeholders of a page that shows them raw have one cause.
fn family(garbled: &Garbled) -> &str {
    match garbled.kind {
        GarbledKind::Value if garbled.token.contains("object") => "[object]",
        GarbledKind::Value => &garbled.token,
        GarbledKind::Template => "template",
        GarbledKind::TranslationKey => "key",
        GarbledKind::Encoding => "encoding",
    }
}

/// Names where it went wrong: in one key or sentence, whichever page has it, or else in the data of a route.
fn place(garbled: &Garbled, on_screen: &[Garbled], tree: &Tree) -> String {
    let is_wording = [GarbledKind::TranslationKey, GarbledKind::Template].contains(&garbled.kind);
    let mut alike = on_screen.iter().filter(|other| other.kind == garbled.kind);
    if is_wording && alike.all(|other| other.token == garbled.token) {
        return stable_form(&garbled.token);
    }
    let has_own_words = garbled
        .text
        .replace(&garbled.token, "")
        .contains(char::is_alphabetic);
    let is_value = garbled.kind == GarbledKind::Value;
    if is_value && has_own_words && !symptoms::is_within(tree, garbled.element, symptoms::is_record)
    {
        return stable_form(&garbled.text);
    }
    route_of(&tree.location)
}

fn describe<'a>(garbled: &Garbled, tree: &Tree, place: &str) -> Sighting<'a> {
    let what = match garbled.kind {
        GarbledKind::Value => "A raw value",
        GarbledKind::Template => "A raw template",
        GarbledKind::TranslationKey => "A translation key",
        GarbledKind::Encoding => "A wrongly encoded character",
    };
    let Garbled { token, text, .. } = garbled;
    let element = &tree.elements[garbled.element];
    let title = format!("{what} is shown: {}", clip(text, MAX_QUOTED_CHARS));
    let mut sighting = Sighting::new(GARBLED_TEXT, Severity::Medium, token, title)
        .with_cause(format!("{GARBLED_TEXT}|{}|{place}", family(garbled)))
        .with_detail(format!("The {} shows {token}.", element.summary()))
        .with_doubt("the app may mean to show this text");
    sighting.bounds = element.bounds.visible_in(tree.viewport);
    sighting
}
