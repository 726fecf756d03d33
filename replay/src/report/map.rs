//! Lays the run's map out from left to right, by each state's distance from the start.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use retap_engine::map::UiMap;
use retap_store::text::clip;
use retap_store::{Finding, Result, Run, Timeline};
use serde::Serialize;

use crate::support::html::Site;

const MAX_STATES: usize = 120;
const MAX_ROWS: usize = 6;
const MAX_LABEL: usize = 25;
/// The size of a state's card, and the distance from one card to the next.
const CARD: (usize, usize) = (184, 136);
const PITCH: (usize, usize) = (244, 156);

#[derive(Serialize)]
pub(super) struct Drawing {
    width: usize,
    height: usize,
    card: (usize, usize),
    states: Vec<Card>,
    ways: Vec<Way>,
    left_out: usize,
}

#[derive(Serialize)]
struct Card {
    name: String,
    label: String,
    x: usize,
    y: usize,
    picture: Option<String>,
    /// The step that first reached it.
    step: usize,
    has_findings: bool,
}

#[derive(Serialize)]
struct Way {
    path: String,
    actions: String,
    leads_back: bool,
}

/// `None` if the run never left its first state.
pub(super) fn draw(
    run: &Run,
    timeline: &Timeline<'_>,
    findings: &[Finding],
    site: &mut Site,
) -> Result<Option<Drawing>> {
    let (map, placement) = UiMap::of(run)?;
    let troubled: HashSet<_> = findings
        .iter()
        .filter_map(|finding| placement.get(&finding.screen_index?))
        .collect();
    let (mut positions, mut states) = (HashMap::new(), Vec::new());
    for (span, screen) in timeline
        .steps
        .iter()
        .filter_map(|span| Some((span, timeline.screen_after(span)?)))
    {
        let unseen = placement
            .get(&screen.index)
            .filter(|id| states.len() < MAX_STATES && !positions.contains_key(id));
        let Some(node) = unseen.and_then(|id| map.node(id)) else {
            continue;
        };
        let name = node
            .state_label
            .as_ref()
            .map_or(node.name.clone(), |part| format!("{}: {part}", node.name));
        positions.insert(&node.id, states.len());
        states.push(Card {
            label: clip(&name, MAX_LABEL),
            name,
            x: 0,
            y: 0,
            picture: site.screenshot(run, screen.screenshot)?,
            step: span.index,
            has_findings: troubled.contains(&node.id),
        });
    }
    let mut links: BTreeMap<(usize, usize), Vec<String>> = BTreeMap::new();
    for edge in map.edges.iter().filter(|edge| edge.from != edge.to) {
        if let Some((&from, &to)) = positions.get(&edge.from).zip(positions.get(&edge.to)) {
            links
                .entry((from, to))
                .or_default()
                .push(format!("{} {}", edge.action.kind, edge.action.target));
        }
    }
    let (width, height) = arrange(&mut states, &links);
    let way = |(&(from, to), actions): (&(usize, usize), &Vec<String>)| {
        Way::between(&states[from], &states[to], actions)
    };
    let (ways, left_out) = (
        links.iter().map(way).collect(),
        map.nodes.len().saturating_sub(MAX_STATES),
    );
    Ok((states.len() > 1).then_some(Drawing {
        width,
        height,
        card: CARD,
        states,
        ways,
        left_out,
    }))
}

/// Places the cards and returns the size of the whole.
fn arrange(states: &mut [Card], links: &BTreeMap<(usize, usize), Vec<String>>) -> (usize, usize) {
    let (mut layers, mut reached) = (BTreeMap::<usize, Vec<usize>>::new(), HashSet::new());
    for start in 0..states.len() {
        let mut queue = VecDeque::from([(start, 0)]);
        while let Some((state, distance)) = queue.pop_front() {
            if reached.insert(state) {
                layers.entry(distance).or_default().push(state);
                queue.extend(
                    links
                        .range((state, 0)..(state + 1, 0))
                        .map(|(&(_, to), _)| (to, distance + 1)),
                );
            }
        }
    }
    let columns: Vec<_> = layers
        .values()
        .flat_map(|layer| layer.chunks(MAX_ROWS))
        .collect();
    let rows = columns.iter().map(|column| column.len()).max().unwrap_or(0);
    for (across, column) in columns.iter().enumerate() {
        for (down, &state) in column.iter().enumerate() {
            states[state].x = across * PITCH.0 + (PITCH.0 - CARD.0) / 2;
            states[state].y =
                (2 * down + rows - column.len()) * PITCH.1 / 2 + (PITCH.1 - CARD.1) / 2;
        }
    }
    (columns.len() * PITCH.0, rows * PITCH.1)
}

impl Way {
    fn between(from: &Card, to: &Card, actions: &[String]) -> Self {
        let (bend, leads_back) = ((PITCH.0 - CARD.0) / 2, to.x <= from.x);
        // Ways back run lower, so that they do not hide the ways there.
        let level = CARD.1 * if leads_back { 3 } else { 2 } / 4;
        let right = |card: &Card| (card.x + CARD.0, card.x + CARD.0 + bend, card.y + level);
        let left = |card: &Card| (card.x, card.x - bend, card.y + level);
        let start = if to.x < from.x {
            left(from)
        } else {
            right(from)
        };
        let end = if leads_back { right(to) } else { left(to) };
        let path = format!(
            "M{} {} C{} {} {} {} {} {}",
            start.0, start.2, start.1, start.2, end.1, end.2, end.0, end.2
        );
        Self {
            path,
            actions: actions.join("\n"),
            leads_back,
        }
    }
}
