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
    let widgets = app.leaf_widgets();
    // The fields are filled before the button is pressed.
    form.sort_by_key(|(id, _)| {
        let is_field = widgets
            .iter()
            .any(|widget| widget.id == id && widget.is_field());
        !is_field
    });
    for (id, value) in form {
        // The rows of a list share an id, and differ by label.
        let widget = widgets
            .iter()
            .find(|widget| widget.id == id && (widget.is_field() || widget.label == value))
            .unwrap();
        app.tap(widget);
        if widget.is_field() {
            *app.focused_field().unwrap() = value;
        }
    }
    page(&app)
}

fn page(app: &SmallApp) -> Html<String> {
    let body: String = app.leaf_widgets().iter().map(markup).collect();
    Html(format!(
        "<!doctype html><title>Notes</title><form method=post>{body}</form>"
    ))
}

fn markup(widget: &Widget) -> String {
    let id = widget.id;
    let label = escape(&widget.label);
    match &widget.kind {
        Kind::Title => format!("<h1>{label}</h1>"),
        Kind::Text => format!("<p id={id}>{label}</p>"),
        Kind::Field { value, secure, .. } => {
            let kind = if *secure { "password" } else { "text" };
            let value = escape(value);
            format!(
                r#"<input id={id} name={id} type={kind} placeholder="{label}" value="{value}">"#
            )
        }
        _ => {
            let disabled = if widget.enabled { "" } else { "disabled" };
            format!(r#"<button id={id} name={id} value="{label}" {disabled}>{label}</button>"#)
        }
    }
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('"', "&quot;")
}
