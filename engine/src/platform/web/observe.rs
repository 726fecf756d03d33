//! Reads a tab into one tree, frames included, and aims at its elements.

use std::mem;

use futures_util::future::BoxFuture;
use retap_store::{Aim, Element, Error, FailureCode, Point, Rect, Result, SearchTerm, Tree};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Duration, Instant, timeout};
use tracing::debug;

use super::browser_context::{BrowserContext, Realm};
use super::commands::{
    CallFunctionOn, DescribeNode, DisableDom, GetDocument, ReleaseObject, ResolveNode,
};
use super::connection::{CALL_TIMEOUT, CallError};
use super::realm::unless_gone;
use super::scripts::API;

const MAX_FRAMES: usize = 50;
/// A frame that does not answer in this time, such as a busy advertisement, is left out.
pub(super) const FRAME_TIMEOUT: Duration = Duration::from_secs(5);

/// Which document each element of the latest observation is in.
#[derive(Default)]
pub(super) struct Layout {
    /// The tab's own document comes first.
    pub documents: Vec<Document>,
    /// One entry for each element of the tree.
    addresses: Vec<ElementAddress>,
}

pub(super) struct Document {
    pub realm: Realm,
    /// Where its top left corner is in the viewport.
    pub origin: Point,
    /// The frame element that holds it.
    owner: Option<ElementAddress>,
}

/// An element, as its document's position in the layout and its own position in that document's snapshot.
#[derive(Clone, Copy)]
struct ElementAddress {
    document: usize,
    index: usize,
}

/// What `page/snapshot.js` returns for one document.
#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase", default)]
struct Snapshot {
    invalid_selector: Option<String>,
    tree: Tree,
    frames: Vec<FrameElement>,
    /// For a document that was read in part: whether all matches of each thing sought are listed.
    searched: Option<Vec<bool>>,
}

/// A frame element of a snapshot, and where its content begins.
#[derive(Deserialize)]
struct FrameElement {
    index: usize,
    x: i32,
    y: i32,
}

/// What the elements of a document inherit from the frame element that holds it.
#[derive(Clone, Copy)]
struct Inherited {
    depth: u32,
    is_hittable: bool,
}

/// Joins the snapshots of a tab's documents into one list of elements.
struct TreeBuilder<'a> {
    context: &'a BrowserContext,
    /// The arguments of the page's `snapshot`.
    arguments: &'a Value,
    layout: Layout,
    elements: Vec<Element>,
    truncated: bool,
    /// For each thing sought, whether every document so far lists all of its matches.
    searched: Vec<bool>,
}

/// Reads the tab being driven, marking the elements that match the CSS selectors.
pub(super) async fn observe(
    context: &BrowserContext,
    css: &[String],
    sought: &[SearchTerm],
) -> Result<(Tree, Layout)> {
    let arguments = json!([css, with_secrets_revealed(context, sought)]);
    let (realm, mut snapshot) = read_main_document(context, &arguments).await?;
    if let Some(selector) = snapshot.invalid_selector {
        let message = format!("{selector:?} is not a CSS selector");
        return Err(
            Error::input(FailureCode::SelectorInvalid, message).hint("mend the step that uses it")
        );
    }

    let mut builder = TreeBuilder {
        context,
        arguments: &arguments,
        layout: Layout::default(),
        elements: Vec::new(),
        truncated: false,
        searched: vec![true; sought.len()],
    };
    builder.note_limits(&snapshot);
    let document = Document {
        realm,
        origin: Point::default(),
        owner: None,
    };
    let top_level = Inherited {
        depth: 0,
        is_hittable: true,
    };
    let elements = mem::take(&mut snapshot.tree.elements);
    builder
        .add_document(document, elements, snapshot.frames, top_level)
        .await?;

    let mut tree = snapshot.tree;
    tree.location = context.feed.recorder.secrets().scrub_url(&tree.location);
    tree.elements = builder.elements;
    tree.truncated = builder.truncated;
    if tree.is_partial() {
        let outcomes = sought.iter().zip(builder.searched);
        tree.searched = outcomes
            .filter(|(_, is_complete)| *is_complete)
            .map(|(sought, _)| sought.clone())
            .collect();
    }
    Ok((tree, builder.layout))
}

/// The page shows a secret itself, so it must be searched for the secret and not for its placeholder.
fn with_secrets_revealed(context: &BrowserContext, sought: &[SearchTerm]) -> Vec<SearchTerm> {
    let reveal = |sought: &SearchTerm| match sought {
        SearchTerm::Text(text) => {
            let secrets = context.feed.recorder.secrets();
            SearchTerm::Text(secrets.reveal(text).into_owned())
        }
        other => other.clone(),
    };
    sought.iter().map(reveal).collect()
}

/// Takes a snapshot of the tab's own document. If the page is left meanwhile, the next one is read.
async fn read_main_document(
    context: &BrowserContext,
    arguments: &Value,
) -> Result<(Realm, Snapshot), CallError> {
    let deadline = Instant::now() + CALL_TIMEOUT;
    loop {
        let realm = context.main_realm().await?;
        let saw_declarative_roots = mem::take(&mut context.state().network.saw_declarative_roots);
        if saw_declarative_roots {
            unless_gone(adopt_closed_roots(context, &realm).await)?;
        }
        let error = match context.call(&realm, "snapshot", arguments.clone()).await {
            Ok(snapshot) => return Ok((realm, snapshot)),
            Err(error) => error,
        };
        let may_retry = matches!(error, CallError::Refused(_)) && Instant::now() < deadline;
        if !may_retry || context.main_realm().await? == realm {
            return Err(error);
        }
        debug!("the page was left while it was being read, so the next one is read");
    }
}

impl TreeBuilder<'_> {
    /// Notes what a snapshot had no room for.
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
    fn leave_frame_out(&mut self, reason: &'static str) {
        debug!(reason, "a frame is left out of the observation");
        self.truncated = true;
        self.searched.fill(false);
        if let Some(frame) = self.elements.last_mut() {
            frame.truncated = true;
        }
    }

    /// Appends a document's elements. Those of each frame come right after the element that holds it.
    ///
    /// The future is boxed because frames nest.
    fn add_document(
        &mut self,
        document: Document,
        elements: Vec<Element>,
        frames: Vec<FrameElement>,
        inherited: Inherited,
    ) -> BoxFuture<'_, Result<(), CallError>> {
        Box::pin(async move {
            let position = self.layout.documents.len();
            let origin = document.origin;
            self.layout.documents.push(document);
            let mut frames = frames.into_iter().peekable();
            for (index, mut element) in elements.into_iter().enumerate() {
                element.depth = element.depth.saturating_add(inherited.depth);
                element.hittable &= inherited.is_hittable;
                element.bounds = shifted(element.bounds, origin);
                let address = ElementAddress {
                    document: position,
                    index,
                };
                let passed_on = Inherited {
                    depth: element.depth.saturating_add(1),
                    is_hittable: element.hittable,
                };
                self.layout.addresses.push(address);
                self.elements.push(element);
                if let Some(frame) = frames.next_if(|frame| frame.index == index) {
                    let frame_origin = Point {
                        x: origin.x.saturating_add(frame.x),
                        y: origin.y.saturating_add(frame.y),
                    };
                    self.add_frame(address, frame_origin, passed_on).await?;
                }
            }
            Ok(())
        })
    }

    /// Reads the document in a frame element, and appends its elements.
    async fn add_frame(
        &mut self,
        owner: ElementAddress,
        origin: Point,
        inherited: Inherited,
    ) -> Result<(), CallError> {
        if self.layout.documents.len() > MAX_FRAMES {
            self.leave_frame_out("the page has too many frames");
            return Ok(());
        }
        let Ok(read) = timeout(FRAME_TIMEOUT, self.read_frame(owner)).await else {
            self.leave_frame_out("it did not answer in time");
            return Ok(());
        };
        let Some((realm, snapshot)) = unless_gone(read)?.flatten() else {
            return Ok(());
        };
        self.note_limits(&snapshot);
        let document = Document {
            realm,
            origin,
            owner: Some(owner),
        };
        self.add_document(document, snapshot.tree.elements, snapshot.frames, inherited)
            .await
    }

    /// Returns `None` if the frame has no document.
    async fn read_frame(
        &self,
        owner: ElementAddress,
    ) -> Result<Option<(Realm, Snapshot)>, CallError> {
        let context = self.context;
        let parent = &self.layout.documents[owner.document].realm;
        let handle = context.handle_of(parent, owner.index).await?;
        let session = Some(parent.session.as_str());
        let describe = DescribeNode {
            object_id: handle.clone(),
        };
        let described = context.connection.send(session, describe).await?;
        let release = ReleaseObject { object_id: handle };
        context.connection.post(session, release);

        let realm = context.state().realm_of(&described.node.frame_id).cloned();
        let Some(realm) = realm else { return Ok(None) };
        let arguments = self.arguments.clone();
        let snapshot = context.call(&realm, "snapshot", arguments).await?;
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
async fn adopt_closed_roots(context: &BrowserContext, main: &Realm) -> Result<(), CallError> {
    let connection = &context.connection;
    let session = Some(main.session.as_str());
    let whole_document = GetDocument {
        depth: -1,
        pierce: true,
    };
    let root = connection.send(session, whole_document).await?.root;
    let mut unvisited = vec![root];
    while let Some(node) = unvisited.pop() {
        if node.shadow_root_type == "closed" {
            let resolve = ResolveNode {
                backend_node_id: node.backend_node_id,
            };
            let object = connection.send(session, resolve).await?.object;
            let adopt = CallFunctionOn {
                object_id: object.object_id.unwrap_or_default(),
                function_declaration: format!("function () {{ {API}?.adoptRoot(this) }}"),
            };
            connection.post(session, adopt);
        }
        unvisited.extend(node.children);
        unvisited.extend(node.shadow_roots);
        if let Some(frame_document) = node.content_document {
            unvisited.push(*frame_document);
        }
    }
    connection.post(session, DisableDom {});
    Ok(())
}

impl Layout {
    /// The tab's own document. It is `None` before the first observation.
    pub fn main_realm(&self) -> Option<&Realm> {
        self.documents.first().map(|document| &document.realm)
    }

    /// The index in the tree of each element of one document, in the order of that document's snapshot.
    pub fn elements_of(&self, document: usize) -> Vec<usize> {
        let is_in_document = |&index: &usize| self.addresses[index].document == document;
        (0..self.addresses.len()).filter(is_in_document).collect()
    }

    /// The document that an element is in, and its index there.
    pub fn locate(&self, element: usize) -> Result<(&Realm, usize), CallError> {
        let Some(address) = self.addresses.get(element) else {
            return Err(CallError::Refused("the element has gone".into()));
        };
        Ok((&self.documents[address.document].realm, address.index))
    }

    /// Finds a point at which the element can be hit: in its own document, then through each frame around it.
    pub async fn aim(
        &self,
        context: &BrowserContext,
        tree: &Tree,
        element: usize,
    ) -> Result<Aim, CallError> {
        let Some(address) = self.addresses.get(element) else {
            return Ok(Aim::Stale);
        };
        let mut document = &self.documents[address.document];
        let into_document = Point {
            x: -document.origin.x,
            y: -document.origin.y,
        };
        let bounds = shifted(tree.elements[element].bounds, into_document);
        let observed = format!(
            "{} {} {} {}",
            bounds.x, bounds.y, bounds.width, bounds.height
        );
        let arguments = json!([address.index, observed]);
        let mut aim = context.call(&document.realm, "aim", arguments).await?;
        while let Aim::Ready { point } = &aim
            && let Some(owner) = document.owner
        {
            document = &self.documents[owner.document];
            let arguments = json!([owner.index, point]);
            aim = context
                .call(&document.realm, "aimThrough", arguments)
                .await?;
        }
        Ok(aim)
    }
}
