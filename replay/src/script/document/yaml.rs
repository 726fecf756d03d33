//! YAML, with the anchors and merge keys that Tapp's parser takes.

use std::collections::{HashMap, HashSet};

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};

use super::{Entry, MAX_DEPTH, Node, Place, Problem, Value, too_deep};

/// Aliases are shared, not copied, but whatever reads the tree visits every repetition.
const MAX_ALIASED_WEIGHT: usize = 32 << 20;
/// What a node weighs beside its text.
const NODE_WEIGHT: usize = 64;

#[derive(Clone)]
struct Built {
    node: Node,
    weight: usize,
    height: usize,
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    start: &'a Place,
    anchors: HashMap<usize, Built>,
    aliased_weight: usize,
}

pub(super) fn parse(start: &Place, text: &str) -> Result<Node, Problem> {
    let mut builder = Builder { parser: Parser::new_from_str(text), start, anchors: HashMap::new(), aliased_weight: 0 };
    let mut root: Option<Node> = None;
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => return root.ok_or_else(|| start.problem("the file is empty")),
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            (event, place) => {
                let node = builder.build(event, &place, 0)?.node;
                if !node.is_null() && root.replace(node).is_some() {
                    return Err(place.problem("a second YAML document starts here").hint("keep one in each file"));
                }
            }
        }
    }
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Place), Problem> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, self.start.at(span.start.line()))),
            Some(Err(error)) => Err(self
                .start
                .at(error.marker().line())
                .problem(format!("invalid YAML: {}", error.info()))
                .hint("indent with spaces, and quote any text that holds `: ` or starts with a symbol")),
            None => Ok((Event::StreamEnd, self.start.clone())),
        }
    }

    fn build(&mut self, event: Event<'a>, place: &Place, depth: usize) -> Result<Built, Problem> {
        if depth > MAX_DEPTH {
            return Err(too_deep(place));
        }
        let (anchor, built) = match event {
            Event::Alias(anchor) => return self.alias(anchor, place, depth),
            Event::Scalar(text, style, anchor, tag) => {
                let bare = style == ScalarStyle::Plain && tag.is_none_or(|tag| tag.suffix != "str");
                let node = if bare { Node::bare(place, &text) } else { Node::text(place, &text) };
                (anchor, Built { node, weight: NODE_WEIGHT + text.len(), height: 0 })
            }
            Event::SequenceStart(anchor, _) => {
                let list = |items: Vec<Node>| Ok(Node { place: place.clone(), value: Value::List(items.into()) });
                (anchor, self.collection(depth, list)?)
            }
            Event::MappingStart(anchor, _) => (anchor, self.collection(depth, |items| map(place, &items))?),
            _ => return Err(place.problem("invalid YAML: a value is missing")),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, built.clone());
        }
        Ok(built)
    }

    fn collection(
        &mut self,
        depth: usize,
        assemble: impl FnOnce(Vec<Node>) -> Result<Node, Problem>,
    ) -> Result<Built, Problem> {
        let (mut items, mut weight, mut height) = (Vec::new(), NODE_WEIGHT, 0);
        loop {
            let (event, place) = self.next()?;
            if matches!(event, Event::SequenceEnd | Event::MappingEnd) {
                return Ok(Built { node: assemble(items)?, weight, height });
            }
            let item = self.build(event, &place, depth + 1)?;
            weight += item.weight;
            height = height.max(item.height + 1);
            items.push(item.node);
        }
    }

    fn alias(&mut self, anchor: usize, place: &Place, depth: usize) -> Result<Built, Problem> {
        let built = self.anchors.get(&anchor).ok_or_else(|| {
            place.problem("this alias refers to the value that holds it").hint("point it at an earlier value")
        })?;
        self.aliased_weight += built.weight;
        if self.aliased_weight > MAX_ALIASED_WEIGHT {
            return Err(place
                .problem(format!("YAML aliases expand to more than {} MB", MAX_ALIASED_WEIGHT >> 20))
                .hint("nest fewer aliases inside one another; a Task is the way to reuse steps"));
        }
        if depth + built.height > MAX_DEPTH { Err(too_deep(place)) } else { Ok(built.clone()) }
    }
}

/// `items` are keys and values in turn.
fn map(place: &Place, items: &[Node]) -> Result<Node, Problem> {
    let (mut entries, mut merged) = (Vec::new(), Vec::new());
    for [key, node] in items.as_chunks().0 {
        match &key.value {
            Value::Scalar { text, bare: true } if **text == *"<<" => {
                for source in node.as_list().unwrap_or(std::slice::from_ref(node)) {
                    merged.extend(source.entries().ok_or_else(|| key.place.problem("`<<` merges only maps"))?);
                }
            }
            Value::Scalar { text, .. } => {
                // An empty value has no line of its own.
                let node =
                    Node { place: if node.is_null() { &key.place } else { &node.place }.clone(), ..node.clone() };
                entries.push(Entry { key: text.clone(), place: key.place.clone(), node });
            }
            _ => {
                return Err(key.place.problem("a key must be text").hint("quote a value that starts with `{{`"));
            }
        }
    }
    let mut taken: HashSet<_> = entries.iter().map(|entry| entry.key.clone()).collect();
    entries.extend(merged.into_iter().filter(|entry| taken.insert(entry.key.clone())).cloned());
    Node::distinct_map(place, entries)
}
