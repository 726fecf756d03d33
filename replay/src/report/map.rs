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
const CARD_WIDTH: usize = 184;
const CARD_HEIGHT: usize = 136;
/// The size of the grid cell in which a card is centred.
const CELL_WIDTH: usize = 244;
const CELL_HEIGHT: usize = 156;
const MARGIN_X: usize = (CELL_WIDTH - CARD_WIDTH) / 2;
const MARGIN_Y: usize = (CELL_HEIGHT - CARD_HEIGHT) / 2;

/// The actions that lead from one card to another, by the indexes of the two cards.
type Links = BTreeMap<(usize, usize), Vec<String>>;

#[derive(Serialize)]
pub(super) struct Drawing {
    width: usize,
    height: usize,
    card: (usize, usize),
    states: Vec<Card>,
    ways: Vec<Arrow>,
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
struct Arrow {
    path: String,
    actions: String,
    leads_back: bool,
}

/// Draws the map, or returns `None` if the run never left its first state.
pub(super) fn draw(
    run: &Run,
    timeline: &Timeline<'_>,
    findings: &[Finding],
    site: &mut Site,
) -> Result<Option<Drawing>> {
    let (map, placement) = UiMap::of(run)?;
    let with_findings: HashSet<_> = findings
        .iter()
        .filter_map(|finding| placement.get(&finding.screen_index?))
        .collect();
    let mut cards = Vec::new();
    let mut card_of_node = HashMap::new();
    for span in &timeline.steps {
        if cards.len() == MAX_STATES {
            break;
        }
        let Some(screen) = timeline.screen_after(span) else {
            continue;
        };
        let Some(node) = placement.get(&screen.index).and_then(|id| map.node(id)) else {
            continue;
        };
        if card_of_node.contains_key(&node.id) {
            continue;
        }
        let name = match &node.state_label {
            Some(part) => format!("{}: {part}", node.name),
            None => node.name.clone(),
        };
        card_of_node.insert(&node.id, cards.len());
        cards.push(Card {
            label: clip(&name, MAX_LABEL),
            name,
            x: 0,
            y: 0,
            picture: site.screenshot(run, screen.screenshot)?,
            step: span.index,
            has_findings: with_findings.contains(&node.id),
        });
    }
    if cards.len() < 2 {
        return Ok(None);
    }

    let mut links = Links::new();
    for edge in &map.edges {
        if let Some(&from) = card_of_node.get(&edge.from)
            && let Some(&to) = card_of_node.get(&edge.to)
            && from != to
        {
            let action = format!("{} {}", edge.action.kind, edge.action.target);
            links.entry((from, to)).or_default().push(action);
        }
    }
    let (width, height) = arrange(&mut cards, &links);
    let mut arrows = Vec::new();
    for (&(from, to), actions) in &links {
        arrows.push(Arrow::between(&cards[from], &cards[to], actions));
    }
    Ok(Some(Drawing {
        width,
        height,
        card: (CARD_WIDTH, CARD_HEIGHT),
        states: cards,
        ways: arrows,
        left_out: map.nodes.len().saturating_sub(MAX_STATES),
    }))
}

/// Places the cards in vertically centred columns, and returns the width and height of the whole.
fn arrange(cards: &mut [Card], links: &Links) -> (usize, usize) {
    let layers = by_distance(cards.len(), links);
    let columns: Vec<_> = layers
        .values()
        .flat_map(|layer| layer.chunks(MAX_ROWS))
        .collect();
    let rows = columns.iter().map(|column| column.len()).max().unwrap_or(0);
    for (column_index, column) in columns.iter().enumerate() {
        let top = (rows - column.len()) * CELL_HEIGHT / 2;
        for (row_index, &card) in column.iter().enumerate() {
            cards[card].x = column_index * CELL_WIDTH + MARGIN_X;
            cards[card].y = top + row_index * CELL_HEIGHT + MARGIN_Y;
        }
    }
    (columns.len() * CELL_WIDTH, rows * CELL_HEIGHT)
}

/// Groups the cards by their distance from the first. One that is not reached starts a new search.
fn by_distance(card_count: usize, links: &Links) -> BTreeMap<usize, Vec<usize>> {
    let mut layers: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    let mut reached = HashSet::new();
    for start in 0..card_count {
        let mut queue = VecDeque::from([(start, 0)]);
        while let Some((card, distance)) = queue.pop_front() {
            if !reached.insert(card) {
                continue;
            }
            layers.entry(distance).or_default().push(card);
            for (&(_, to), _) in links.range((card, 0)..(card + 1, 0)) {
                queue.push_back((to, distance + 1));
            }
        }
    }
    layers
}

/// One end of an arrow's Bézier curve, with the x of its control point.
struct Endpoint {
    x: usize,
    y: usize,
    control_x: usize,
}

impl Arrow {
    fn between(from: &Card, to: &Card, actions: &[String]) -> Self {
        let leads_back = to.x <= from.x;
        // Arrows that lead back run lower, so that they do not hide the forward ones.
        let offset = if leads_back {
            CARD_HEIGHT * 3 / 4
        } else {
            CARD_HEIGHT / 2
        };
        let right = |card: &Card| Endpoint {
            x: card.x + CARD_WIDTH,
            y: card.y + offset,
            control_x: card.x + CARD_WIDTH + MARGIN_X,
        };
        let left = |card: &Card| Endpoint {
            x: card.x,
            y: card.y + offset,
            control_x: card.x - MARGIN_X,
        };
        let start = if to.x < from.x {
            left(from)
        } else {
            right(from)
        };
        let end = if leads_back { right(to) } else { left(to) };
        let path = format!(
            "M{} {} C{} {} {} {} {} {}",
            start.x, start.y, start.control_x, start.y, end.control_x, end.y, end.x, end.y
        );
        Self {
            path,
            actions: actions.join("\n"),
            leads_back,
        }
    }
}
