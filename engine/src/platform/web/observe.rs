//! Reads a tab into one tree, frames included, and aims at its elements.

use std::pin::Pin;

use retap_store::{Aim, Element, Error, FailureCode, Point, Rect, Result, Sought, Tree};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Duration, Instant, timeout};

use super::commands::{
    CallFunctionOn, DescribeNode, DisableDom, GetDocument, ReleaseObject, ResolveNode,
};
use super::connection::{CALL_TIMEOUT, CallError};
use super::protocol::Node;
use super::realm::unless_gone;
use super::scripts::API;
use super::tabs::{BrowserContext, Realm};

const MAX_FRAMES: usize = 50;
/// A frame that does not answer, such as a busy advertisement, is left out.
pub(super) const FRAME_PATIENCE: Duration = Duration::from_secs(5);

/// Where each element of the latest observation lives.
#[derive(Default)]
pub(super) struct Layout {
    /// The tab's own document comes first.
    pub documents: Vec<Document>,
    places: Vec<Place>,
}

pub(super) struct Document {
    pub realm: Realm,
    pub origin: Point,
    /// The frame element that holds it.
    owner: Option<Place>,
}

#[derive(Clone, Copy)]
struct Place {
    document: usize,
    index: usize,
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase", default)]
struct Snapshot {
    invalid_selector: Option<String>,
    tree: Tree,
    frames: Vec<FramePlace>,
    /// For a document that was read in part: whether each thing sought was found wherever it is.
    searched: Option<Vec<bool>>,
}

#[derive(Deserialize)]
struct FramePlace {
    index: usize,
    x: i32,
    y: i32,
}

struct Reader<'a> {
    tabs: &'a BrowserContext,
    /// The arguments of the page's `snapshot`.
    arguments: &'a Value,
    layout: Layout,
    elements: Vec<Element>,
    truncated: bool,
    /// For each thing sought, whether every document so far lists all of its hits.
    searched: Vec<bool>,
}

pub(super) async fn observe(
    tabs: &BrowserContext,
    css: &[String],
    sought: &[Sought],
) -> Result<(Tree, Layout)> {
    let revealed = |sought: &Sought| match sought {
        Sought::Text(text) => Sought::Text(tabs.feed.recorder.secrets().reveal(text).into_owned()),
        other => other.clone(),
    };
    let arguments = json!([css, sought.iter().map(revealed).collect::<Vec<_>>()]);
    let deadline = Instant::now() + CALL_TIMEOUT;
    loop {
        let realm = tabs.main_realm().await?;
        if std::mem::take(&mut tabs.state().network.saw_declarative_roots) {
            unless_gone(adopt_closed_roots(tabs, &realm).await)?;
        }
        let mut snapshot = match tabs
            .ask::<Snapshot>(&realm, "snapshot", arguments.clone())
            .await
        {
            Ok(snapshot) => snapshot,
            // The page was left while it was being read.
            Err(CallError::Refused(_))
                if Instant::now() < deadline && tabs.main_realm().await? != realm =>
            {
                continue;
            }
            Err(error) => return Err(error.into()),
        };
        if let Some(selector) = snapshot.invalid_selector {
            return Err(Error::input(
                FailureCode::SelectorInvalid,
                format!("{selector:?} is not a CSS selector"),
            )
            .hint("mend the step that uses it"));
        }
        let mut reader = Reader {
            tabs,
            arguments: &arguments,
            layout: Layout::default(),
            elements: Vec::new(),
            truncated: false,
            searched: vec![true; sought.len()],
        };
        reader.note_limits(&snapshot);
        let elements = std::mem::take(&mut snapshot.tree.elements);
        reader
            .graft(
                Document {
                    realm,
                    origin: Point::default(),
                    owner: None,
                },
                elements,
                snapshot.frames,
                None,
            )
            .await?;
        let location = tabs
            .feed
            .recorder
            .secrets()
            .scrub_url(&snapshot.tree.location);
        let mut tree = Tree {
            elements: reader.elements,
            location,
            truncated: reader.truncated,
            ..snapshot.tree
        };
        if tree.is_partial() {
            let outcomes = sought.iter().zip(reader.searched);
            tree.searched = outcomes
                .filter(|(_, is_complete)| *is_complete)
                .map(|(sought, _)| sought.clone())
                .collect();
        }
        return Ok((tree, reader.layout));
    }
}

impl Reader<'_> {
    fn note_limits(&mut self, snapshot: &Snapshot) {
        self.truncated |= snapshot.tree.truncated;
        let Some(searched) = &snapshot.searched else {
            return;
        };
        for (position, is_complete) in self.searched.iter_mut().enumerate() {
            *is_complete &= searched.get(position) == Some(&true);
        }
    }

    /// Marks the frame that was listed last as unread.
    fn leave_frame_out(&mut self) {
        self.truncated = true;
        self.searched.fill(false);
        if let Some(frame) = self.elements.last_mut() {
            frame.truncated = true;
        }
    }

    /// Appends a document's elements, each frame's right after the element that holds it.
    fn graft(
        &mut self,
        document: Document,
        elements: Vec<Element>,
        frames: Vec<FramePlace>,
        holder: Option<(u32, bool)>,
    ) -> Pin<Box<dyn Future<Output = Result<(), CallError>> + Send + '_>> {
        Box::pin(async move {
            let (number, realm, origin) = (
                self.layout.documents.len(),
                document.realm.clone(),
                document.origin,
            );
            self.layout.documents.push(document);
            let (depth, is_in_view) = holder.unwrap_or((0, true));
            let mut frames = frames.into_iter().peekable();
            for (index, mut element) in elements.into_iter().enumerate() {
                element.depth = element.depth.saturating_add(depth);
                element.hittable &= is_in_view;
                element.bounds = shifted(element.bounds, origin);
                let (place, holder) = (
                    Place {
                        document: number,
                        index,
                    },
                    (element.depth.saturating_add(1), element.hittable),
                );
                self.layout.places.push(place);
                self.elements.push(element);
                let Some(frame) = frames.next_if(|frame| frame.index == index) else {
                    continue;
                };
                if self.layout.documents.len() > MAX_FRAMES {
                    self.leave_frame_out();
                    continue;
                }
                let Ok(read) = timeout(FRAME_PATIENCE, self.read_frame(&realm, index)).await else {
                    self.leave_frame_out();
                    continue;
                };
                if let Some((realm, inner)) = unless_gone(read)?.flatten() {
                    self.note_limits(&inner);
                    let origin = Point {
                        x: origin.x.saturating_add(frame.x),
                        y: origin.y.saturating_add(frame.y),
                    };
                    self.graft(
                        Document {
                            realm,
                            origin,
                            owner: Some(place),
                        },
                        inner.tree.elements,
                        inner.frames,
                        Some(holder),
                    )
                    .await?;
                }
            }
            Ok(())
        })
    }

    async fn read_frame(
        &self,
        parent: &Realm,
        index: usize,
    ) -> Result<Option<(Realm, Snapshot)>, CallError> {
        let handle = self.tabs.handle_of(parent, index).await?;
        let connection = &self.tabs.connection;
        let session = Some(parent.session.as_str());
        let describe = DescribeNode {
            object_id: handle.clone(),
        };
        let described = connection.send(session, describe).await?;
        connection.post(session, ReleaseObject { object_id: handle });
        let realm = self
            .tabs
            .state()
            .frames
            .get(&described.node.frame_id)
            .and_then(|frame| frame.realm.clone());
        let Some(realm) = realm else { return Ok(None) };
        let snapshot = self
            .tabs
            .ask(&realm, "snapshot", self.arguments.clone())
            .await?;
        Ok(Some((realm, snapshot)))
    }
}

pub(super) fn shifted(bounds: Rect, by: Point) -> Rect {
    Rect {
        x: bounds.x.saturating_add(by.x),
        y: bounds.y.saturating_add(by.y),
        ..bounds
    }
}

/// Hands the runtime the closed shadow roots that came from markup, which only the debugger can see.
async fn adopt_closed_roots(tabs: &BrowserContext, main: &Realm) -> Result<(), CallError> {
    let session = Some(main.session.as_str());
    let whole = GetDocument {
        depth: -1,
        pierce: true,
    };
    let root = tabs.connection.send(session, whole).await?.root;
    let mut unvisited: Vec<Node> = vec![root];
    while let Some(node) = unvisited.pop() {
        if node.shadow_root_type == "closed" {
            let resolve = ResolveNode {
                backend_node_id: node.backend_node_id,
            };
            let object = tabs.connection.send(session, resolve).await?.object;
            let adopt = CallFunctionOn {
                object_id: object.object_id.unwrap_or_default(),
                function_declaration: format!("function () {{ {API}?.adoptRoot(this) }}"),
            };
            tabs.connection.post(session, adopt);
        }
        unvisited.extend(
            node.children
                .into_iter()
                .chain(node.shadow_roots)
                .chain(node.content_document.map(|inner| *inner)),
        );
    }
    tabs.connection.post(session, DisableDom {});
    Ok(())
}

impl Layout {
    /// The document that an element lives in, and its index there.
    pub fn locate(&self, element: usize) -> Result<(&Realm, usize), CallError> {
        let place = self
            .places
            .get(element)
            .ok_or_else(|| CallError::Refused("the element has gone".into()))?;
        Ok((&self.documents[place.document].realm, place.index))
    }

    pub async fn aim(
        &self,
        tabs: &BrowserContext,
        tree: &Tree,
        element: usize,
    ) -> Result<Aim, CallError> {
        let Some(place) = self.places.get(element) else {
            return Ok(Aim::Stale);
        };
        let mut document = &self.documents[place.document];
        let Rect {
            x,
            y,
            width,
            height,
        } = shifted(
            tree.elements[element].bounds,
            Point {
                x: -document.origin.x,
                y: -document.origin.y,
            },
        );
        let mut aim = tabs
            .ask(
                &document.realm,
                "aim",
                json!([place.index, format!("{x} {y} {width} {height}")]),
            )
            .await?;
        while let (Aim::Ready { point }, Some(owner)) = (&aim, document.owner) {
            document = &self.documents[owner.document];
            aim = tabs
                .ask(&document.realm, "aimThrough", json!([owner.index, point]))
                .await?;
        }
        Ok(aim)
    }
}
