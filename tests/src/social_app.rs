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
pub struct World {
    pub posts: Vec<(String, usize)>,
    pub messages: Vec<String>,
    pub resets: usize,
}

type Shared = Arc<Mutex<World>>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    email: String,
    password: String,
    text: String,
}

pub fn start() -> (Server, Shared) {
    let world = Shared::default();
    let changing = |change: fn(&mut World, String)| {
        post(
            move |State(world): State<Shared>, Form(fields): Form<Fields>| async move {
                change(&mut world.lock().unwrap(), fields.text);
            },
        )
    };
    let like = |world: &mut World, text| {
        world
            .posts
            .iter_mut()
            .filter(|it| it.0 == text)
            .for_each(|it| it.1 += 1)
    };
    let api = Router::new()
        .route("/api/state", get(state))
        .route("/api/session", post(sign_in))
        .route(
            "/api/posts",
            changing(|world, text| world.posts.push((text, 0))),
        )
        .route("/api/likes", changing(like))
        .route(
            "/api/messages",
            changing(|world, text| world.messages.push(text)),
        )
        .route("/__tapp/reset", post(reset));
    (
        Server::start(api.with_state(world.clone()).merge(fixture_files("social"))),
        world,
    )
}

/// Sets `ALICE_EMAIL`, `ALICE_PASSWORD` and the same for Bob.
pub fn give_credentials(sandbox: &mut Sandbox) {
    for [name, email, password] in ACCOUNTS {
        sandbox.set_env(&format!("{}_EMAIL", name.to_uppercase()), email);
        sandbox.set_env(&format!("{}_PASSWORD", name.to_uppercase()), password);
    }
}

async fn state(State(world): State<Shared>, headers: HeaderMap) -> Json<Value> {
    let me = headers
        .get(header::COOKIE)
        .and_then(|cookie| cookie.to_str().ok()?.strip_prefix("user="));
    let world = world.lock().unwrap();
    Json(json!({"me": me, "posts": world.posts, "messages": world.messages}))
}

async fn sign_in(Form(fields): Form<Fields>) -> Result<impl IntoResponse, StatusCode> {
    let account = ACCOUNTS
        .iter()
        .find(|[_, email, password]| *email == fields.email && *password == fields.password);
    Ok([(
        header::SET_COOKIE,
        format!(
            "user={}; Path=/",
            account.ok_or(StatusCode::UNAUTHORIZED)?[0]
        ),
    )])
}

async fn reset(State(world): State<Shared>) {
    let mut world = world.lock().unwrap();
    *world = World {
        resets: world.resets + 1,
        ..World::default()
    };
}
