//! The `browser:` settings: devices, region, clock, access to the app, stored state, and sign-ins that are reused.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::Form;
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Redirect};
use axum::routing::{get, post};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use retap_tests::secure_site::SecureSite;
use retap_tests::{McpClient, Sandbox, Server};
use serde_json::{Value, json};

use crate::flow::{assert_has, events, page, serve};
use crate::secrets::everything_in;
use crate::session::Shell;

const KEY: &str = "kq7Zp2vX9mW4tR8n";
const COOKIE: &str = "c00kie5ess1onValue9z";
const TOKEN: &str = "t0kenValue7x7x7x7x";
const PASSWORD: &str = "Quince-tree-77";

/// Runs a Flow, and returns the whole result. `browser` is the content of its map.
#[track_caller]
fn run(sandbox: &Sandbox, exit_code: i32, url: &str, browser: &str, steps: &[&str]) -> Value {
    // A step that is meant to fail waits out its timeout.
    let timeout_ms = if exit_code == 0 { 20_000 } else { 500 };
    let steps: String = steps.iter().map(|step| format!("  - {step}\n")).collect();
    let flow =
        format!("url: {url}\ntimeoutMs: {timeout_ms}\nbrowser: {{{browser}}}\nsteps:\n{steps}");
    sandbox.write("flow.yml", flow);
    sandbox.json(exit_code, &["run", "flow.yml"])
}

/// Replays the run of this result offline and audits it, and returns the replay's result.
#[track_caller]
fn replays(sandbox: &Sandbox, result: &Value) -> Value {
    let id = result["runId"].as_str().unwrap();
    sandbox.json(0, &["verify", id, "--audit"]);
    sandbox.json(0, &["verify", id, "--offline"])
}

#[track_caller]
fn assert_holds_none_of(sandbox: &Sandbox, secrets: &[&str]) {
    let files = everything_in(&sandbox.home());
    let holder_of = |text: &str| {
        let holds = |bytes: &[u8]| {
            bytes
                .windows(text.len())
                .any(|part| part == text.as_bytes())
        };
        let found = files.iter().find(|(_, bytes)| holds(bytes));
        found.map(|(name, _)| name)
    };
    assert!(holder_of("__RETAP_").is_some(), "the search reads the log");
    for secret in secrets {
        assert_eq!(holder_of(secret), None, "{secret}");
    }
}

fn write_project(sandbox: &Sandbox, browser: Value) {
    let project =
        json!({"kind": "retap-project-config", "schemaVersion": 1, "web": {"browser": browser}});
    sandbox.write(".retap/project.json", project.to_string());
}

const TOUCH_PAD: &str = r#"<meta name=viewport content="width=device-width,initial-scale=1">
<button id=pad style="touch-action:none;width:200px;height:200px">Pad</button><p id=said>Nothing</p><p id=kind></p>
<script>
  kind.textContent = [innerWidth, devicePixelRatio, /Pixel 7.*Mobile/.test(navigator.userAgent),
    matchMedia("(pointer: coarse)").matches].join(" ");
  let seen = [];
  pad.onpointerdown = (event) => { if (event.isTrusted) seen = [event.pointerType]; };
  for (const type of ["touchstart", "touchmove", "touchend", "click", "dblclick"]) {
    pad.addEventListener(type, () => { seen.push(type); said.textContent = [...new Set(seen)].join(" "); });
  }
</script>"#;

#[test]
fn a_device_has_its_screen_and_is_touched_with_a_finger() {
    let app = serve(TOUCH_PAD);
    let sandbox = Sandbox::new();
    let tapped = "assert_text: {of: {id: said}, equals: touch touchstart touchend click}";
    let failed = run(&sandbox, 1, &app.url("/"), "", &["tap: Pad", tapped]);
    assert_has(
        &failed["results"][0]["primaryFailure"]["message"],
        "mouse click",
    );

    let steps = [
        "assert_text: {of: {id: kind}, equals: 412 2.625 true true}",
        "tap: Pad",
        "tap: Pad",
        tapped,
        "double_tap: Pad",
        "assert_text: {of: {id: said}, contains: dblclick}",
        "drag: {from: Pad, by: [60, 0]}",
        "assert_text: {of: {id: said}, equals: touch touchstart touchmove touchend}",
    ];
    let passed = run(&sandbox, 0, &app.url("/"), "device: Pixel 7", &steps);
    assert_eq!(events(&sandbox, "command_failed"), [] as [Value; 0]);
    sandbox.json(0, &["verify", "latest"]);
    drop(app);
    assert_eq!(replays(&sandbox, &passed)["pixelDifferences"], json!([]));
}

#[test]
fn a_phone_taps_what_lies_beyond_its_screen() {
    let far_button = r#"<div style="width:900px;height:3000px"></div>
        <button style="position:absolute;left:800px;top:2500px" onclick="textContent='Hit'">Far</button>"#;
    for viewport_tag in [
        "",
        r#"<meta name=viewport content="width=device-width,initial-scale=1">"#,
    ] {
        let app = serve(&format!("{viewport_tag}{far_button}"));
        let steps = ["tap: Far", "assert_exists: Hit"];
        run(
            &Sandbox::new(),
            0,
            &app.url("/"),
            "device: iPhone 15",
            &steps,
        );
    }
}

const REGION: &str = r#"<p id=language></p><p id=number></p><p id=date></p><p id=worker></p><p id=scheme></p><p id=now></p>
<button onclick="navigator.geolocation.getCurrentPosition(({coords}) => place.textContent = coords.latitude,
  () => place.textContent = 'Denied')">Locate</button><p id=place></p><p id=crumb></p>
<script>
  fetch("/language").then((answer) => answer.text()).then((text) => language.textContent = `${navigator.language} ${text}`);
  number.textContent = (1234.5).toLocaleString();
  date.textContent = `${new Date().getFullYear()} ${new Date().getHours()} ${Temporal.Now.plainDateISO().year}`;
  now.textContent = new Date().toISOString();
  scheme.textContent = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const code = "postMessage([navigator.language, new Date().getFullYear(), new Date().getHours()].join(' '))";
  new Worker(URL.createObjectURL(new Blob([code]))).onmessage = ({data}) => worker.textContent = data;
  document.cookie = `crumb=kept; expires=${new Date(Date.now() + 3600_000).toUTCString()}`;
  crumb.textContent = document.cookie;
</script>"#;

fn region_app() -> Server {
    let language =
        |headers: HeaderMap| async move { headers["accept-language"].as_bytes().to_vec() };
    Server::start(page(REGION).route("/language", get(language)))
}

#[test]
fn a_page_gets_its_locale_time_zone_colours_clock_and_position() {
    let app = region_app();
    let sandbox = Sandbox::new();
    let browser = "locale: de-DE, timezone: Europe/Berlin, colorScheme: dark, clock: 2011-01-02T10:00:00Z, \
                   geolocation: {latitude: 52.5, longitude: 13.4}";
    let checks = [
        "assert_text: {of: {id: language}, equals: de-DE de-DE}",
        "assert_text: {of: {id: number}, equals: '1.234,5'}",
        "assert_text: {of: {id: date}, equals: 2011 11 2011}",
        "assert_text: {of: {id: worker}, equals: de-DE 2011 11}",
        "assert_text: {of: {id: scheme}, equals: dark}",
        "assert_text: {of: {id: place}, equals: '52.5'}",
    ];
    let cookie_lasts = "assert_text: {of: {id: crumb}, equals: crumb=kept}";
    let steps = [&["tap: Locate", cookie_lasts], &checks[..]].concat();
    let passed = run(&sandbox, 0, &app.url("/"), browser, &steps);
    assert_eq!(events(&sandbox, "command_failed"), [] as [Value; 0]);
    sandbox.json(0, &["verify", "latest"]);

    let flow = fs::read_to_string(sandbox.path("flow.yml")).unwrap();
    let without = flow.replace(browser, "").replace(
        "timeoutMs: 20000",
        "timeoutMs: 500\ncontinueOnFailure: true",
    );
    sandbox.write("flow.yml", without);
    let failed = sandbox.json(1, &["run", "flow.yml"]);
    let steps = failed["results"][0]["steps"].as_array().unwrap();
    let failures = steps.iter().filter(|step| step["status"] == "failed");
    assert_eq!(failures.count(), checks.len(), "{failed:#}");

    drop(app);
    replays(&sandbox, &passed);
}

#[test]
fn only_the_listed_permissions_are_granted() {
    let app = region_app();
    let browser = "geolocation: {latitude: 1, longitude: 2}, permissions: [notifications]";
    let steps = [
        "tap: Locate",
        "assert_exists: Denied",
        "assert_script: {script: \"(await navigator.permissions.query({name: 'notifications'})).state\", equals: granted}",
    ];
    run(&Sandbox::new(), 0, &app.url("/"), browser, &steps);
}

/// The path and the headers of each request that a server has had.
type Received = Arc<Mutex<Vec<(String, HeaderMap)>>>;

/// Another site, which asks for credentials under `/locked`.
fn third_party() -> (Server, Received) {
    let received = Received::default();
    let log = Arc::clone(&received);
    let answer = move |request: Request| async move {
        let path = request.uri().path().to_owned();
        let status = if path == "/locked" {
            StatusCode::UNAUTHORIZED
        } else {
            StatusCode::OK
        };
        log.lock().unwrap().push((path, request.headers().clone()));
        (status, [("www-authenticate", "Basic realm=app")])
    };
    (
        Server::start(axum::Router::new().fallback(answer)),
        received,
    )
}

fn basic_credentials() -> String {
    STANDARD.encode(format!("gatekeeper:{PASSWORD}"))
}

/// An app that needs the header `X-Pass` and HTTP credentials for every request, and uses another site.
fn gated_app(other: &Server) -> Server {
    let home = format!(
        r#"<h1>Inside</h1><p id=said></p><a href=/api>Data</a><script>
          const urls = ["/away", "{}", "{}"];
          Promise.allSettled(urls.map((url) => fetch(url, {{mode: "no-cors", credentials: "include"}})))
            .then(() => fetch("/api")).then((answer) => answer.text()).then((text) => said.textContent = text);
        </script>"#,
        other.url("/direct"),
        other.url("/locked")
    );
    let gate = |request: Request, next: Next| async move {
        let headers = request.headers();
        let has =
            move |name: &str, value: &str| headers.get(name).is_some_and(|sent| sent == value);
        if !has("authorization", &format!("Basic {}", basic_credentials())) {
            return (
                StatusCode::UNAUTHORIZED,
                [("www-authenticate", "Basic realm=app")],
                "Who?",
            )
                .into_response();
        }
        if !has("x-pass", KEY) {
            return (StatusCode::FORBIDDEN, "No pass").into_response();
        }
        next.run(request).await
    };
    let elsewhere = other.url("/redirected");
    let enter = || async { ([("set-cookie", "entered=yes")], Redirect::to("/")) };
    let app = page(&home)
        .route("/enter", get(enter))
        .route("/away", get(|| async move { Redirect::to(&elsewhere) }))
        .route("/api", get(|| async { format!("Your pass is {KEY}") }));
    Server::start(app.layer(middleware::from_fn(gate)))
}

fn gate_settings(key: &str, password: &str) -> String {
    format!(
        "headers: {{X-Pass: {key}}}, httpCredentials: {{username: gatekeeper, password: {password}}}"
    )
}

const IS_INSIDE: &str = "assert_exists: Your pass is";

#[test]
fn headers_and_credentials_reach_the_app_alone_and_stay_out_of_the_run() {
    let (other, received) = third_party();
    let app = gated_app(&other);
    let url = app.url("/enter");
    let sandbox = Sandbox::new();
    run(
        &sandbox,
        1,
        &url,
        &gate_settings("wrong", PASSWORD),
        &[IS_INSIDE],
    );
    run(
        &sandbox,
        1,
        &url,
        &gate_settings(KEY, "wrong-one"),
        &[IS_INSIDE],
    );
    let steps = [
        IS_INSIDE,
        "request: {method: GET, path: /api}",
        "assert_script: {script: document.cookie, equals: entered=yes}",
    ];
    let passed = run(&sandbox, 0, &url, &gate_settings(KEY, PASSWORD), &steps);
    assert!(!passed.to_string().contains(KEY));

    let received = received.lock().unwrap().clone();
    for path in ["/direct", "/redirected", "/locked"] {
        assert!(received.iter().any(|(seen, _)| seen == path), "{path}");
    }
    for (path, headers) in received {
        assert!(
            !headers.contains_key("x-pass") && !headers.contains_key("authorization"),
            "{path}"
        );
    }

    let refused = sandbox.json(2, &["verify", "latest"]);
    assert_has(&refused["failure"]["hint"], "--secret HEADER_X_PASS=");
    let secrets = [
        format!("--secret=HEADER_X_PASS={KEY}"),
        "--secret=HTTP_USERNAME=gatekeeper".into(),
        format!("--secret=HTTP_PASSWORD={PASSWORD}"),
    ];
    sandbox.json(
        0,
        &["verify", "latest", &secrets[0], &secrets[1], &secrets[2]],
    );
    drop(app);
    replays(&sandbox, &passed);
    assert_holds_none_of(
        &sandbox,
        &[KEY, PASSWORD, "gatekeeper", &basic_credentials()],
    );
}

#[test]
fn a_listed_origin_gets_the_headers_too() {
    let (other, received) = third_party();
    let app = gated_app(&other);
    let browser = format!(
        "{}, origins: ['{}']",
        gate_settings(KEY, PASSWORD),
        other.url("")
    );
    run(&Sandbox::new(), 0, &app.url("/"), &browser, &[IS_INSIDE]);
    let received = received.lock().unwrap();
    let (_, headers) = received.iter().find(|(path, _)| path == "/direct").unwrap();
    assert_eq!(headers["x-pass"], KEY);
}

#[test]
fn the_projects_settings_serve_every_command_but_no_strangers_run() {
    let (other, _) = third_party();
    let app = gated_app(&other);
    let url = app.url("/");
    let settings = json!({
        "headers": {"X-Pass": "$STAGE_PASS"},
        "httpCredentials": {"username": "gatekeeper", "password": "${STAGE_PASSWORD}"},
    });
    let mut sandbox = Sandbox::new();
    write_project(&sandbox, settings.clone());
    assert_eq!(
        sandbox.json(2, &["look", &url])["failure"]["code"],
        "VARIABLE_UNSET"
    );
    sandbox
        .set_env("STAGE_PASS", KEY)
        .set_env("STAGE_PASSWORD", PASSWORD);
    sandbox.json(0, &["look", &url, "--wait-for", "Your pass is"]);
    sandbox.run(&["explore", &url, "--actions", "2"]);
    let links = events(&sandbox, "link");
    assert!(
        !links.is_empty() && links.iter().all(|link| link["httpStatus"] == 200),
        "{links:?}"
    );
    let passed = run(&sandbox, 0, &url, "", &[IS_INSIDE]);
    sandbox.json(0, &["verify", "latest"]);
    assert_holds_none_of(&sandbox, &[KEY, PASSWORD]);

    let mut mine = Sandbox::new();
    write_project(&mine, settings);
    mine.set_env("STAGE_PASS", KEY)
        .set_env("STAGE_PASSWORD", PASSWORD);
    let bundle = mine.path("theirs.retap");
    let id = passed["runId"].as_str().unwrap();
    sandbox.json(
        0,
        &["bundle", "export", id, "--out", bundle.to_str().unwrap()],
    );
    assert_eq!(
        mine.json(2, &["verify", "theirs.retap"])["failure"]["code"],
        "RUN_UNTRUSTED"
    );
    mine.json(0, &["verify", "theirs.retap", "--url", &url]);
}

#[test]
fn a_self_signed_certificate_is_accepted_for_the_app_alone() {
    let sandbox = Sandbox::new();
    let app = SecureSite::serve_untrusted(&sandbox);
    let other = SecureSite::serve_untrusted(&sandbox);
    let home = format!(
        r#"<link rel=icon href=data:,><p id=said></p><script>
          const reach = (url) => fetch(url, {{mode: "no-cors"}}).then(() => "reached", () => "refused");
          Promise.all(["/", "{}"].map(reach)).then((outcomes) => said.textContent = outcomes.join(" "));
        </script>"#,
        other.url
    );
    sandbox.write("index.html", home);
    let steps = [
        "assert_exists: reached refused",
        "request: {method: GET, path: /}",
    ];
    let refused = run(&sandbox, 3, &app.url, "", &steps);
    assert_has(&refused["failure"]["hint"], "ignoreHTTPSErrors");
    let both = format!("ignoreHTTPSErrors: true, origins: ['{}']", other.url);
    run(
        &sandbox,
        0,
        &app.url,
        &both,
        &["assert_exists: reached reached"],
    );
    let passed = run(&sandbox, 0, &app.url, "ignoreHTTPSErrors: true", &steps);
    drop(app);
    replays(&sandbox, &passed);
}

/// A club that knows a member by a cookie together with a token in local storage. It counts the attempts to sign in.
fn club() -> (Server, Arc<AtomicUsize>) {
    let home = r#"<p id=said></p><button onclick="localStorage.clear(); location.reload()">Forget</button>
      <button onclick="textContent = 'Waved'">Wave</button><script>
        const {proof, name} = JSON.parse(localStorage.member ?? "{}");
        fetch("/me", {headers: {"x-proof": proof ?? "none"}})
          .then((answer) => answer.json()).then((isKnown) => said.textContent = isKnown ? `Hello ${name}` : "Stranger");
      </script>"#;
    let form = r#"<link rel=icon href=data:,><form method=post><label>Email <input name=email type=email></label>
      <label>Password <input name=password type=password></label><button>Sign in</button></form>"#;
    let attempts = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&attempts);
    let sign_in = move |Form(fields): Form<Vec<(String, String)>>| async move {
        counter.fetch_add(1, Ordering::SeqCst);
        if fields[1].1 != PASSWORD {
            return Html(form).into_response();
        }
        let member = json!({"proof": TOKEN, "name": fields[0].1.split('@').next()});
        let welcome = format!("<h1>Welcome</h1><script>localStorage.member = '{member}'</script>");
        (
            [("set-cookie", format!("sid={COOKIE}; HttpOnly"))],
            Html(welcome),
        )
            .into_response()
    };
    let me = |headers: HeaderMap| async move {
        let has_cookie = headers
            .get("cookie")
            .is_some_and(|sent| *sent == format!("sid={COOKIE}"));
        (has_cookie && headers["x-proof"] == TOKEN).to_string()
    };
    let app = page(home)
        .route(
            "/login",
            post(sign_in).get(move || async move { Html(form) }),
        )
        .route("/me", get(me));
    (Server::start(app), attempts)
}

fn write_state(sandbox: &Sandbox, app: &Server, expires: i64) {
    let member = json!({"proof": TOKEN, "name": "ada"}).to_string();
    let state = json!({
        "cookies": [{"name": "sid", "value": COOKIE, "domain": "127.0.0.1", "path": "/", "expires": expires,
                     "httpOnly": true, "secure": false, "sameSite": "Lax"}],
        "origins": [{"origin": app.url(""), "localStorage": [{"name": "member", "value": member}]}],
    });
    sandbox.write("auth.json", state.to_string());
}

#[test]
fn a_storage_state_signs_in_and_the_run_replays_without_it() {
    let (app, _) = club();
    let url = app.url("/");
    let sandbox = Sandbox::new();
    let steps = [
        "assert_exists: Hello ada",
        "tap: Forget",
        "assert_exists: Stranger",
    ];
    write_state(&sandbox, &app, 1000);
    run(&sandbox, 1, &url, "storageState: auth.json", &steps);
    write_state(&sandbox, &app, -1);
    let after_reset = [&steps[..], &["launch: {reset: true}", steps[0]]].concat();
    let passed = run(&sandbox, 0, &url, "storageState: auth.json", &after_reset);
    assert_eq!(
        events(&sandbox, "surface")[0]["browser"]["storageState"],
        "auth.json"
    );
    sandbox.json(0, &["verify", "latest"]);

    let mine = Sandbox::new();
    write_state(&mine, &app, -1);
    let bundle = mine.path("theirs.retap");
    let id = passed["runId"].as_str().unwrap();
    sandbox.json(
        0,
        &["bundle", "export", id, "--out", bundle.to_str().unwrap()],
    );
    let verify = [
        "verify",
        "theirs.retap",
        "--url",
        &url,
        "--browser={storageState: auth.json}",
    ];
    assert_eq!(
        mine.json(2, &verify[..4])["failure"]["code"],
        "RUN_UNTRUSTED"
    );
    mine.json(0, &verify);

    drop(app);
    fs::remove_file(sandbox.path("auth.json")).unwrap();
    replays(&sandbox, &passed);
    assert_holds_none_of(&sandbox, &[COOKIE, TOKEN]);
}

#[test]
fn a_suite_signs_in_once_and_its_runs_replay_without_a_secret() {
    let (app, attempts) = club();
    let sandbox = Sandbox::new();
    for name in ["a", "b", "c"] {
        let flow = "browser: {signIn: /login}\nsteps: [assert_exists: Hello ada, tap: Forget, assert_exists: Stranger]";
        sandbox.write(&format!("flows/{name}.yml"), flow);
    }
    let url = app.url("/");
    let suite = [
        "run",
        "flows",
        "--jobs=2",
        "--url",
        &url,
        "--email=ada@example.test",
        "--password",
    ];
    let refused = sandbox.json(1, &[&suite[..], &["Not-the-one-1"]].concat());
    assert_has(&refused["failure"]["message"], "`signIn` failed");
    assert_eq!(attempts.swap(0, Ordering::SeqCst), 1);

    let passed = sandbox.json(0, &[&suite[..], &[PASSWORD]].concat());
    assert_eq!(passed["results"].as_array().unwrap().len(), 3);
    assert_eq!(attempts.load(Ordering::SeqCst), 1);

    let id = passed["runId"].as_str().unwrap();
    assert_eq!(
        sandbox.json(2, &["verify", id])["failure"]["code"],
        "SECRET_REQUIRED"
    );
    sandbox.json(0, &["verify", id, "--password", PASSWORD]);
    drop(app);
    replays(&sandbox, &passed);
    assert_holds_none_of(&sandbox, &[COOKIE, TOKEN, PASSWORD]);
}

#[test]
fn each_actor_has_a_sign_in_and_a_browser_of_their_own() {
    let (app, attempts) = club();
    let mut sandbox = Sandbox::new();
    sandbox.set_env("CLUB_PASSWORD", PASSWORD);
    sandbox.write(
        "sign-in.yml",
        "url: /login\nsteps: [login: true, assert_exists: Welcome]",
    );
    let scenario = "kind: scenario
browser: {signIn: sign-in.yml}
vars: {PASSWORD: $CLUB_PASSWORD}
actors:
  ada: {vars: {EMAIL: ada@example.test}, browser: {device: iPhone SE, locale: fr-FR}}
  bob: {vars: {EMAIL: bob@example.test}}
steps:
  - {actor: ada, assert_exists: Hello ada}
  - {actor: bob, assert_exists: Hello bob}
  - {actor: ada, assert_script: \"screen.width === 320 && navigator.language === 'fr-FR'\"}
  - {actor: bob, assert_script: \"screen.width === 1280 && navigator.language !== 'fr-FR'\"}";
    sandbox.write("two.yml", scenario);
    let passed = sandbox.json(0, &["run", "two.yml", "--url", &app.url("/")]);
    assert_eq!(attempts.load(Ordering::SeqCst), 2);
    let own_password = format!("--secret=ADA_PASSWORD={PASSWORD}");
    sandbox.json(2, &["verify", "latest", &own_password]);
    sandbox.json(
        0,
        &["verify", "latest", &own_password, "--password", PASSWORD],
    );
    drop(app);
    replays(&sandbox, &passed);
}

#[test]
fn a_shrunk_flow_keeps_the_settings_that_its_failure_needs() {
    let (app, _) = club();
    let mut sandbox = Sandbox::new();
    sandbox
        .set_env("RETAP_EMAIL", "ada@example.test")
        .set_env("RETAP_PASSWORD", PASSWORD);
    let steps = ["tap: Wave", "assert_absent: Hello ada"];
    run(
        &sandbox,
        1,
        &app.url("/"),
        "device: iPhone SE, signIn: /login",
        &steps,
    );
    sandbox.json(0, &["shrink", "latest", "--out", "short.yml"]);
    let flow = fs::read_to_string(sandbox.path("short.yml")).unwrap();
    assert!(
        flow.contains("browser: {device: iPhone SE, signIn: /login}"),
        "{flow}"
    );
    let failed = sandbox.json(1, &["run", "short.yml"]);
    assert_has(
        &failed["results"][0]["primaryFailure"]["message"],
        "Hello ada",
    );
}

#[test]
fn a_session_takes_settings_over_the_projects_and_saves_them() {
    let app = region_app();
    let shell = Shell(Sandbox::new());
    write_project(&shell.0, json!({"locale": "fr-FR", "colorScheme": "dark"}));
    let browser = format!("{{locale: de-DE, headers: {{X-Pass: {KEY}}}}}");
    let screen = shell
        .ok(&["start", &app.url("/"), "--browser", &browser])
        .to_string();
    assert!(
        screen.contains("1.234,5") && screen.contains("dark"),
        "{screen}"
    );
    let saved = shell.ok(&["save-flow", "German"]);
    assert_has(
        &saved["yaml"],
        "browser: {locale: de-DE, colorScheme: dark, headers: {X-Pass: $HEADER_X_PASS}}",
    );
    assert_eq!(saved["variables"], json!(["HEADER_X_PASS"]));
}

#[test]
fn an_mcp_tool_takes_settings() {
    let app = region_app();
    let sandbox = Sandbox::new();
    let mut client = McpClient::connect(&sandbox);
    let look = |browser| json!({"target": app.url("/"), "browser": browser});
    let screen = client.structured("retap_look", look(json!({"locale": "de-DE"})));
    assert!(screen.to_string().contains("1.234,5"), "{screen}");
    let refused = client.call("retap_look", look(json!({"local": "de-DE"})));
    assert!(
        refused.to_string().contains("did you mean `locale`"),
        "{refused}"
    );
}

#[test]
fn settings_are_refused_where_they_mean_nothing_or_are_wrong() {
    let sandbox = Sandbox::new();
    let message_of = |arguments: &[&str]| sandbox.run(arguments).exits(2).stderr;
    for platform in ["android", "ios"] {
        let flow = format!(
            "platform: {platform}\napp: com.example.app\nbrowser: {{locale: de}}\nsteps: [tap: Save]"
        );
        sandbox.write("native.yml", flow);
        assert!(
            message_of(&["run", "native.yml"])
                .contains("native.yml:3: `browser` works only on the web")
        );
    }
    let on_android = [
        "look",
        "com.example.app",
        "--platform=android",
        "--browser=Pixel 7",
    ];
    assert!(message_of(&on_android).contains("only on the web"));

    let app = serve("<h1>Home</h1>");
    let url = app.url("/");
    let misspelt = format!("--browser={{headers: {{X-Pass: {KEY}}}, devise: Pixel 7}}");
    let message = message_of(&["look", &url, &misspelt]);
    assert!(
        message.contains("did you mean `device`") && !message.contains(KEY),
        "{message}"
    );
    assert!(
        message_of(&["look", &url, "--browser={timezone: Europe/Berlim}"])
            .contains("Europe/Berlim")
    );
    write_project(&sandbox, json!({"timeZone": "UTC"}));
    assert!(message_of(&["look", &url]).contains("web.browser.timeZone"));
}
