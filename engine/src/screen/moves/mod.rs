//! What can be done on a screen, and what must be left alone.

pub(crate) mod consent;
pub(crate) mod cover;

use std::collections::{HashMap, HashSet};

use retap_store::{Action, Direction, Element, Exploring, Hazard, Tree};
use url::Url;

use super::forms;
use crate::screen::locate::{Need, describe, resolve};
use crate::screen::page::{address, local_part};
use crate::screen::state::{self, Control, Routes};
use crate::screen::volatile::steady;
use crate::screen::{hazards, name};

/// How many controls of one name on one screen are told apart.
const MAX_NAMESAKES: usize = 4;
const MAX_OPTIONS: usize = 30;
const CATALOGUE: usize = 30;
const PATIENCE_WITH_RECORDS: usize = 4;
/// Links that a script opens in a window, frame or dialog. Their pages may need that, so they are only ever tapped.
pub(crate) const SCRIPTED_LINKS: &str = "a:is([onclick*=open],[data-popup],[class*=popup i],[href*=popup i],\
    [aria-haspopup],[data-toggle],[data-bs-toggle],[data-remote],[data-turbo-frame],[hx-get],[rel~=opener])";
/// Such a link is checked but not opened: it leads to a file, not to a screen.
const FILES: [&str; 22] = [
    "pdf", "zip", "gz", "tar", "csv", "tsv", "json", "xml", "txt", "md", "rss", "atom", "png",
    "jpg", "jpeg", "gif", "svg", "mp4", "mp3", "db", "xlsx", "docx",
];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Follow(Url),
    Tap,
    /// Chooses this option.
    Choose(String),
    /// Fills the fields at these indexes, then taps the element, or presses Enter in it if it is a field.
    Submit(Vec<usize>),
    Scroll,
}

#[derive(Clone, Debug)]
pub(crate) struct Move {
    /// The same wherever and whenever this control is seen.
    pub key: String,
    /// Shared by moves that probably do alike, from the narrowest kinship to the widest.
    pub kin: [String; 2],
    /// Shared by controls that are built alike and stand side by side, whatever they are called.
    pub shape: String,
    /// The route or screen that it belongs to.
    pub page: String,
    pub name: String,
    pub kind: Kind,
    pub element: usize,
    /// How much a first try of such a control tends to show.
    pub worth: f64,
    /// After this many of its nearest kin showed nothing new, the rest are left.
    pub patience: usize,
}

#[derive(Default)]
pub(crate) struct Offer {
    pub moves: Vec<Move>,
    pub avoided: Vec<(String, Hazard)>,
    /// Same-origin links that are safe to ask for.
    pub links: Vec<Url>,
    /// The element that gets a consent prompt out of the way.
    pub refusal: Option<usize>,
    /// The route or screen that offers them.
    pub page: String,
    /// Something keeps taps from the rest of the screen.
    pub is_covered: bool,
    /// The names of the tabs and panels that are open.
    pub open: Vec<String>,
}

pub(crate) fn is_file(url: &Url) -> bool {
    url.path()
        .rsplit_once('.')
        .is_some_and(|(_, ending)| FILES.contains(&ending.to_ascii_lowercase().as_str()))
}

/// The same-origin links of a screen that are safe to ask for, each once.
pub(crate) fn harmless_links(tree: &Tree) -> Vec<Url> {
    let mut seen = HashSet::new();
    let links = offer(
        tree,
        &Routes::default(),
        &Exploring {
            read_only: true,
            ..Exploring::default()
        },
    )
    .links;
    links
        .into_iter()
        .filter(|url| url.as_str() != tree.location && seen.insert(url.clone()))
        .collect()
}

struct Survey<'a> {
    tree: &'a Tree,
    routes: &'a Routes,
    terms: &'a Exploring,
    page: String,
    namesakes: HashMap<String, usize>,
    offer: Offer,
}

pub(crate) fn offer(tree: &Tree, routes: &Routes, terms: &Exploring) -> Offer {
    let name = name::of(tree);
    let template = routes.template(&tree.location);
    let page = if template.is_variable {
        template.path
    } else {
        format!("{} {}", template.path, steady(&name))
    };
    let mut controls = state::controls(tree, &name);
    let is_covered = !terms.read_only && cover::keep_reachable(tree, &mut controls);
    let mut survey = Survey {
        tree,
        routes,
        terms,
        page,
        namesakes: HashMap::new(),
        offer: Offer::default(),
    };
    let prompt = consent::prompt(tree, &controls);
    (survey.offer.refusal, survey.offer.is_covered) = (prompt.answer, is_covered);
    prompt
        .others
        .iter()
        .for_each(|&index| survey.avoid(tree.elements[index].summary(), Hazard::GrantsConsent));
    controls.retain(|control| {
        !prompt.others.contains(&control.index) && prompt.answer != Some(control.index)
    });
    let (mut taken, mut in_forms) = (HashSet::new(), HashSet::new());
    for form in forms::find(tree, &controls) {
        let is_safe = survey.form(&form);
        taken.extend(
            form.submits
                .iter()
                .chain(form.fields.iter().filter(|_| !is_safe))
                .map(|control| control.index),
        );
        in_forms.extend(form.fields.iter().map(|field| field.index));
    }
    for control in controls
        .iter()
        .filter(|control| !taken.contains(&control.index))
    {
        survey.control(control, in_forms.contains(&control.index));
    }
    survey.scroll();
    survey.limit_catalogues();
    Offer {
        page: survey.page,
        ..survey.offer
    }
}

impl Survey<'_> {
    fn avoid(&mut self, what: String, hazard: Hazard) {
        self.offer.avoided.push((what, hazard));
    }

    /// The factor on a move's worth, or `None` if it is left alone. What may end the session comes last.
    fn weigh(&mut self, what: impl FnOnce() -> String, hazard: Option<Hazard>) -> Option<f64> {
        match hazard {
            None => Some(1.0),
            Some(Hazard::SignsOut) if self.terms.allow_destructive => Some(0.01),
            Some(Hazard::ChangesPassword)
                if self.terms.allow_destructive && self.terms.has_credentials =>
            {
                Some(0.1)
            }
            Some(Hazard::Deletes | Hazard::Pays | Hazard::Messages)
                if self.terms.allow_destructive =>
            {
                Some(0.5)
            }
            Some(hazard) => {
                self.avoid(what(), hazard);
                None
            }
        }
    }

    fn add(&mut self, control: &Control, kind: Kind, worth: f64) {
        let element = &self.tree.elements[control.index];
        let dialog = control
            .within
            .dialog
            .map(|dialog| steady(self.tree.elements[dialog].name()));
        let place = match control.within.is_shared {
            true => "shared".to_owned(),
            false => format!("{} {}", self.page, dialog.unwrap_or_default()),
        };
        let (name, family) = match &kind {
            Kind::Choose(option) => (
                format!("option {option} of {}", control.name),
                format!("of {}", control.name),
            ),
            _ => (
                format!("{} {}", element.role, control.name),
                control.family.clone(),
            ),
        };
        let patience = match &kind {
            Kind::Choose(_) if control.within.form.is_some() => 1,
            Kind::Choose(_) => 3,
            _ => 12,
        };
        let count = self
            .namesakes
            .entry(format!("{place}|{name}"))
            .and_modify(|count| *count += 1)
            .or_default();
        if *count < MAX_NAMESAKES {
            self.offer.moves.push(Move {
                key: format!("{place}|{name}|{count}"),
                kin: [format!("{place}|{family}"), name],
                shape: format!("{place}|{}", build_of(element)),
                page: self.page.clone(),
                name: element.name().to_owned(),
                kind,
                element: control.index,
                worth: if cover::is_tucked_away(self.tree, control.index) {
                    worth / 10.0
                } else {
                    worth
                },
                patience: if *count > 0 {
                    patience.min(3)
                } else {
                    patience
                },
            });
        }
    }

    /// Whether its fields may be touched.
    fn form(&mut self, form: &forms::Form<'_>) -> bool {
        let tree = self.tree;
        let fields: Vec<usize> = form.fields.iter().map(|field| field.index).collect();
        let last_typed = form.fields.iter().rfind(|field| {
            tree.elements[field.index].editable && tree.elements[field.index].enabled
        });
        let by_key = last_typed
            .filter(|_| form.submits.is_empty())
            .map(|field| (*field, None));
        let mut is_safe = form.submits.is_empty() && by_key.is_none();
        for (control, submit) in form
            .submits
            .iter()
            .map(|submit| (*submit, Some(*submit)))
            .chain(by_key)
        {
            let hazard = hazards::of_form(tree, &form.fields, submit);
            if let Some(factor) = self.weigh(|| tree.elements[control.index].summary(), hazard) {
                // A second way to submit the same fields shows less than the first.
                let worth = if is_safe { 3.0 } else { 8.0 };
                self.add(control, Kind::Submit(fields.clone()), worth * factor);
                is_safe = true;
            }
        }
        is_safe
    }

    fn control(&mut self, control: &Control, is_in_form: bool) {
        let element = &self.tree.elements[control.index];
        let kind = element.field.as_ref().map_or("", |field| &field.kind);
        if !element.enabled
            || element.editable
            || ["file", "color", "reset"].contains(&kind)
            || !element.clickable
        {
            return;
        }
        let here = address(&self.tree.location);
        if control
            .destination
            .as_ref()
            .is_some_and(|url| here.is_none_or(|here| here.origin() != url.origin()))
        {
            return self.avoid(element.summary(), Hazard::LeavesApp);
        }
        if element.selected || element.expanded == Some(true) {
            self.offer
                .open
                .push(format!("{} {}", element.role, control.name));
        }
        // Unticking a box of a form could, once it is saved, lock out the account that is signed in.
        if (control.within.form.is_some() && element.checked == Some(true)) || element.selected {
            return;
        }
        // The options of a native list are chosen through the list, and an app's root is no control.
        let is_root = element.role == "generic"
            && element.bounds.width >= self.tree.viewport.width as i32
            && !self.tree.overlaid;
        if element.class == "option" || (is_root && element.name().is_empty()) {
            return;
        }
        let hazard = if forms::is_select(element) {
            None
        } else {
            hazards::of_control(self.tree, control)
        };
        let Some(factor) = self.weigh(|| element.summary(), hazard) else {
            return;
        };
        let is_checked = |url: &&Url| {
            !crate::screen::page::has_hash_route(url) && !hazards::may_act_when_fetched(url)
        };
        self.offer.links.extend(
            control
                .destination
                .iter()
                .filter(is_checked)
                .filter(|_| hazard.is_none())
                .cloned(),
        );
        match &control.destination {
            Some(url) if is_file(url) => {}
            Some(_)
                if element
                    .css
                    .iter()
                    .any(|selector| selector == SCRIPTED_LINKS) =>
            {
                self.add(control, Kind::Tap, 7.0 * factor);
            }
            Some(url) => self.link(control, url, factor),
            None if forms::is_select(element) => {
                let worth = if is_in_form && control.within.form.is_some() {
                    2.5
                } else {
                    8.0
                };
                for option in forms::other_options(element).take(MAX_OPTIONS) {
                    self.add(control, Kind::Choose(option.into()), worth);
                }
            }
            None => self.add(
                control,
                Kind::Tap,
                worth_of_tap(element, control, is_in_form) * factor,
            ),
        }
    }

    fn link(&mut self, control: &Control, url: &Url, factor: f64) {
        let template = self.routes.template(url.as_str());
        let keys: Vec<&str> = template
            .query
            .split('&')
            .filter_map(|pair| pair.split('=').next())
            .collect();
        let is_numbered = url
            .path_segments()
            .into_iter()
            .flatten()
            .any(crate::screen::volatile::names_a_record)
            || url.query().is_some();
        self.offer.moves.push(Move {
            key: local_part(url).to_owned(),
            shape: match url.query() {
                _ if crate::screen::page::has_hash_route(url) => {
                    format!("fragment {}", template.path.matches('/').count())
                }
                Some(_) => "query".into(),
                None if template.is_variable => "record".into(),
                None => template.path.clone(),
            },
            kin: [
                format!("{}?{}", template.path, keys.join("&")),
                template.path,
            ],
            page: self.page.clone(),
            name: self.tree.elements[control.index].name().to_owned(),
            kind: Kind::Follow(url.clone()),
            element: control.index,
            worth: if url.query().is_some() { 5.5 } else { 7.0 } * factor,
            patience: if is_numbered {
                PATIENCE_WITH_RECORDS
            } else {
                20
            },
        });
    }

    /// So many links of one kind are a catalogue's, whatever their addresses look like.
    fn limit_catalogues(&mut self) {
        let mut counts: HashMap<String, usize> = HashMap::new();
        self.offer
            .moves
            .iter()
            .for_each(|offered| *counts.entry(offered.kin[0].clone()).or_default() += 1);
        for offered in self
            .offer
            .moves
            .iter_mut()
            .filter(|offered| counts[&offered.kin[0]] >= CATALOGUE)
        {
            offered.patience = offered.patience.min(PATIENCE_WITH_RECORDS);
        }
    }

    /// A page lists what is out of view, and is scrolled to its end for what loads late. An app lists only what shows.
    fn scroll(&mut self) {
        let (tree, is_page) = (self.tree, address(&self.tree.location).is_some());
        let bottom = |index: &usize| tree.elements[*index].bounds.y;
        let shown =
            (0..tree.elements.len()).filter(|&index| !tree.elements[index].name().is_empty());
        let lowest = shown
            .max_by_key(bottom)
            .filter(|index| bottom(index) > tree.viewport.height as i32);
        let area = |index: &usize| {
            i64::from(tree.elements[*index].bounds.width)
                * i64::from(tree.elements[*index].bounds.height)
        };
        let pane = (0..tree.elements.len())
            .filter(|&index| tree.elements[index].scrollable)
            .max_by_key(area);
        let Some(element) =
            (if is_page { lowest } else { pane }).filter(|_| !self.offer.is_covered)
        else {
            return;
        };
        let key = format!("{}|scroll", self.page);
        self.offer.moves.push(Move {
            kin: [
                key.clone(),
                if is_page {
                    "scroll".into()
                } else {
                    key.clone()
                },
            ],
            shape: key.clone(),
            key,
            page: self.page.clone(),
            name: String::new(),
            kind: Kind::Scroll,
            element,
            worth: if is_page { 12.0 } else { 5.0 },
            patience: 12,
        });
    }
}

fn build_of(element: &Element) -> String {
    format!(
        "{} {} {} {:?} {}",
        element.role,
        element.class,
        element.depth,
        element.expanded,
        element.name().is_empty()
    )
}

fn worth_of_tap(element: &Element, control: &Control, is_in_form: bool) -> f64 {
    match element.role.as_str() {
        // What closes a dialog or a menu is tried after what is in it.
        _ if hazards::is_refusal(&control.name) || element.expanded == Some(true) => 4.5,
        "checkbox" | "radio" | "switch" | "option" if is_in_form => 2.0,
        "link" if !element.href.ends_with('#') && element.href.contains('#') => 3.0,
        // These say that there is something to show.
        "tab" => 12.0,
        _ if element.expanded == Some(false) => 11.0,
        "checkbox" | "radio" | "switch" | "option" | "heading" => 5.5,
        "button" | "menuitem" => 8.0,
        "textbox" | "slider" => 1.0,
        _ => 7.5,
    }
}

/// Filling a field may change the text by which a later step was to find its target, which is then described anew.
pub(crate) fn keep_aim(action: &mut Action, before: &Tree, now: &Tree) {
    let need = Need::of(action);
    for target in action
        .locators_mut()
        .into_iter()
        .filter(|target| resolve(target, now, need).is_none())
    {
        let Some(index) = resolve(target, before, need) else {
            continue;
        };
        let meant = &before.elements[index];
        let is_twin = |it: &Element| {
            build_of(it) == build_of(meant)
                && it.name() == meant.name()
                && it.bounds.x == meant.bounds.x
        };
        let twins = (0..now.elements.len()).filter(|&it| is_twin(&now.elements[it]));
        let count = before.elements.iter().filter(|it| is_twin(it)).count();
        let rank = before.elements[..index]
            .iter()
            .filter(|it| is_twin(it))
            .count();
        if let Some(twins) = Some(Vec::from_iter(twins)).filter(|twins| twins.len() == count) {
            *target = describe(now, twins[rank]);
        }
    }
}

impl Move {
    /// The steps that make the move on the screen that offered it.
    pub fn actions(&self, tree: &Tree, password: Option<&str>) -> Vec<Action> {
        let (element, target) = (&tree.elements[self.element], describe(tree, self.element));
        match &self.kind {
            Kind::Follow(_) | Kind::Tap => vec![Action::Tap { target }],
            Kind::Choose(option) => vec![Action::Select {
                target,
                option: option.clone(),
            }],
            Kind::Scroll if address(&tree.location).is_some() => vec![Action::Reveal { target }],
            Kind::Scroll => vec![Action::Swipe {
                direction: Direction::Up,
                within: Some(target),
            }],
            Kind::Submit(fields) => {
                let controls = state::controls(tree, "");
                let fields: Vec<&Control> = controls
                    .iter()
                    .filter(|it| fields.binary_search(&it.index).is_ok())
                    .collect();
                let mut actions = forms::fill(tree, &fields, !element.enabled, password);
                actions.push(match element.editable {
                    true => Action::Press {
                        key: "Enter".into(),
                        target: Some(target),
                        times: 1,
                    },
                    false => Action::Tap { target },
                });
                actions
            }
        }
    }
}
