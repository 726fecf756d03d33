//! The server of `fixtures/social`: two accounts, a feed and a conversation, which `/__tapp/reset` empties.

use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Sandbox, Server, fixture_files};

/// Each is a name, an email address and a password.
pub const ACCOUNTS: [[&str; 3]; 2] = [
    ["Alice", "alice@example.test", "pa$$word of \"alice\""],
    ["Bob", "bob@example.test", "bobs-own-password"],
];

#[derive(Default)]
pub struct Store {
    /// The text of each post, and how many likes it has.
    pub posts: Vec<(String, usize)>,
    pub messages: Vec<String>,
    pub resets: usize,
}

type Shared = Arc<Mutex<Store>>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    email: String,
    password: String,
    text: String,
}

pub fn start() -> (Server, Shared) {
    let store = Shared::default();
    let mutation = |change: fn(&mut Store, String)| {
        post(
            move |State(store): State<Shared>, Form(fields): Form<Fields>| async move {
                change(&mut store.lock().unwrap(), fields.text);
            },
        )
    };
    let like = |store: &mut Store, text| {
        for (post, likes) in &mut store.posts {
            if *post == text {
                *likes += 1;
            }
        }
    };
    let api = Router::new()
        .route("/api/state", get(state))
        .route("/api/session", post(sign_in))
        .route(
            "/api/posts",
            mutation(|store, text| store.posts.push((text, 0))),
        )
        .route("/api/likes", mutation(like))
        .route(
            "/api/messages",
            mutation(|store, text| store.messages.push(text)),
        )
        .route("/__tapp/reset", post(reset));
    let app = api.with_state(store.clone()).merge(fixture_files("social"));
    (Server::start(app), store)
}

/// Sets `ALICE_EMAIL`, `ALICE_PASSWORD` and the same for Bob.
pub fn give_credentials(sandbox: &mut Sandbox) {
    for [name, email, password] in ACCOUNTS {
        sandbox.set_env(&format!("{}_EMAIL", name.to_uppercase()), email);
        sandbox.set_env(&format!("{}_PASSWORD", name.to_uppercase()), password);
    }
}

async fn state(State(store): State<Shared>, headers: HeaderMap) -> Json<Value> {
    let me = headers
        .get(header::COOKIE)
        .and_then(|cookie| cookie.to_str().ok()?.strip_prefix("user="));
    let store = store.lock().unwrap();
    Json(json!({"me": me, "posts": store.posts, "messages": store.messages}))
}

async fn sign_in(Form(fields): Form<Fields>) -> Result<impl IntoResponse, StatusCode> {
    let account = ACCOUNTS
        .iter()
        .find(|[_, email, password]| *email == fields.email && *password == fields.password);
    let [name, ..] = account.ok_or(StatusCode::UNAUTHORIZED)?;
    Ok([(header::SET_COOKIE, format!("user={name}; Path=/"))])
}

async fn reset(State(store): State<Shared>) {
    let mut store = store.lock().unwrap();
    *store = Store {
        resets: store.resets + 1,
        ..Store::default()
    };
}
