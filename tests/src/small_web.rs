//! The small app as a server-rendered site: each page is one form.

use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::response::Html;
use axum::routing::get;
use axum::{Form, Router};

use crate::small_app::{Kind, SmallApp, Widget};

type Shared = Arc<Mutex<SmallApp>>;

pub fn site() -> Router {
    Router::new()
        .route("/", get(start).post(act))
        .with_state(Shared::default())
}

async fn start(State(app): State<Shared>) -> Html<String> {
    let mut app = app.lock().unwrap();
    app.restart();
    page(&app)
}

/// The form holds each field's text under its id, and the pressed button's label under its id.
async fn act(
    State(app): State<Shared>,
    Form(mut form): Form<Vec<(String, String)>>,
) -> Html<String> {
    let mut app = app.lock().unwrap();
    let widgets = leaves(&app);
    form.sort_by_key(|(id, _)| {
        !widgets
            .iter()
            .any(|it| it.id == id && matches!(it.kind, Kind::Field { .. }))
    });
    for (id, value) in form {
        let is_field = |widget: &Widget| matches!(widget.kind, Kind::Field { .. });
        let widget = widgets
            .iter()
            .find(|it| it.id == id && (is_field(it) || it.label == value))
            .unwrap();
        app.tap(widget);
        if is_field(widget) {
            *app.focused_field().unwrap() = value;
        }
    }
    page(&app)
}

fn leaves(app: &SmallApp) -> Vec<Widget> {
    let rows_or_itself = |widget: Widget| {
        if let Kind::List(rows) = widget.kind {
            rows
        } else {
            vec![widget]
        }
    };
    app.widgets().into_iter().flat_map(rows_or_itself).collect()
}

fn page(app: &SmallApp) -> Html<String> {
    let escape = |text: &str| {
        text.replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('"', "&quot;")
    };
    let markup = |Widget {
                      id,
                      label,
                      kind,
                      enabled,
                      ..
                  }: Widget| {
        let (label, disabled) = (escape(&label), if enabled { "" } else { "disabled" });
        match kind {
            Kind::Title => format!("<h1>{label}</h1>"),
            Kind::Text => format!("<p id={id}>{label}</p>"),
            Kind::Field { value, secure, .. } => {
                let kind = if secure { "password" } else { "text" };
                format!(
                    r#"<input id={id} name={id} type={kind} placeholder="{label}" value="{}">"#,
                    escape(&value)
                )
            }
            _ => {
                format!(r#"<button id={id} name={id} value="{label}" {disabled}>{label}</button>"#)
            }
        }
    };
    let body: String = leaves(app).into_iter().map(markup).collect();
    Html(format!(
        "<!doctype html><title>Notes</title><form method=post>{body}</form>"
    ))
}
