//! Pages of the kinds that users of other tools have reported as bugs. Each must pass, and replay offline.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::body::Body;
use axum::http::header::{CACHE_CONTROL, COOKIE, ETAG, IF_NONE_MATCH, LOCATION, SET_COOKIE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, Html, IntoResponse};
use axum::routing::get;
use futures_util::{StreamExt, stream};
use retap_tests::{Sandbox, Server};
use tower_http::services::ServeFile;

use crate::flow::{page, passes_and_replays, serve};

/// The page has a paragraph `said`, and must end by saying `Right` in it.
#[track_caller]
fn says_right(body: &str, steps: &str) {
    let app = serve(&format!("<p id=said></p>{body}"));
    passes_and_replays(
        app,
        &format!("{steps}\n- {{assert_exists: Right, timeoutMs: 5000}}"),
    );
}

#[test]
fn a_field_that_learns_its_value_from_keys_alone() {
    says_right(
        r#"<label>Phone <input onkeyup="typed += event.key.length == 1 ? event.key : ''"></label><script>let typed = ""</script>
        <button onclick="said.append(typed == '+44 113' ? 'Right' : typed)">Send</button>"#,
        "- type: {field: Phone, value: +44 113}\n- tap: Send",
    );
}

#[test]
fn a_field_that_hydration_clears_after_the_page_has_shown() {
    says_right(
        r#"<label>Badge <input id=badge></label><script>setTimeout(() => {
        badge.value = "";
        badge.onkeydown = ({key}) => { if (key == "Enter") said.append(badge.value == "5050" ? "Right" : "Empty") } }, 400)</script>"#,
        "- type: {field: Badge, value: '5050'}\n- press: Enter",
    );
}

#[test]
fn a_form_that_is_drawn_anew_when_a_field_is_left() {
    says_right(
        r#"<form id=form></form><button onclick="said.append(window.form.a.value + window.form.b.value)">Save</button><script>
        const draw = (a = "", b = "") => form.innerHTML = `<input name=a aria-label=First value="${a}"><input name=b aria-label=Second value="${b}">`;
        form.onchange = ({target}) => target.name == "a" && setTimeout(() => draw(form.a.value, form.b.value));
        draw()</script>"#,
        "- type: {field: First, value: Ri}\n- type: {field: Second, value: ght}\n- tap: Save",
    );
}

#[test]
fn a_search_box_that_is_replaced_once_it_has_the_focus() {
    says_right(
        r#"<input aria-label=Search onfocus="setTimeout(() => { this.replaceWith(real); real.focus() }, 120)"><script>
        const real = Object.assign(document.createElement("input"), {ariaLabel: "Search", oninput: () => said.textContent = real.value})</script>"#,
        "- type: {field: Search, value: Right}",
    );
}

#[test]
fn a_field_under_a_clear_loading_layer() {
    says_right(
        r#"<label>Name <input id=who oninput="said.textContent = value"></label><div id=layer style="position: fixed; inset: 0"></div>
        <script>setTimeout(() => { layer.remove(); who.value = "" }, 900)</script>"#,
        "- type: {field: Name, value: Right}",
    );
}

#[test]
fn a_date_that_react_controls() {
    says_right(
        r#"<div id=root></div><script src=/modules/react/umd/react.production.min.js></script>
        <script src=/modules/react-dom/umd/react-dom.production.min.js></script><script>
        ReactDOM.createRoot(root).render(React.createElement(() => {
          const [value, set] = React.useState("2031-01-01");
          said.textContent = value == "2020-02-02" ? "Right" : "";
          return React.createElement("input", {type: "date", "aria-label": "Day", value, onChange: ({target}) => set(target.value)});
        }))</script>"#,
        "- type: {field: Day, value: 2020-02-02}",
    );
}

#[test]
fn a_negative_fraction_typed_over_a_number() {
    says_right(
        r#"<input type=number step=any aria-label=Height value=1234567890 oninput="said.textContent = value == '-1.99' ? 'Right' : value">"#,
        "- type: {field: Height, value: '-1.99'}",
    );
}

#[test]
fn a_button_that_has_no_box_of_its_own() {
    says_right(
        r#"<div>Some text <button style="display: contents" onclick="said.append('Right')">Open</button></div>"#,
        "- tap: {role: button, label: Open}",
    );
}

#[test]
fn a_thin_curve_that_misses_the_middle_of_its_box() {
    says_right(
        r#"<svg width=300 height=200><path d="M10 190 Q 20 10 290 30" fill=none stroke=black stroke-width=3
        aria-label=Edge onclick="said.append('Right')"/></svg>"#,
        "- tap: Edge",
    );
}

#[test]
fn a_hidden_twin_in_another_shadow_root() {
    says_right(
        r#"<div id=one hidden></div><div id=two></div><script>
        for (const host of [one, two]) host.attachShadow({mode: "open"}).innerHTML = "<button title=Add><slot></slot></button>";
        two.append("Add");
        two.onclick = () => said.append("Right")</script>"#,
        "- tap: Add",
    );
}

#[test]
fn a_link_in_a_frame_that_is_scaled() {
    says_right(
        r#"<iframe width=900 height=600 style="transform: scale(0.5); transform-origin: 0 0; border: 12px solid"
        srcdoc="<button style='margin: 420px 0 0 700px' onclick='parent.said.append(`Right`)'>Contents</button>"></iframe>"#,
        "- tap: Contents",
    );
}

#[test]
fn a_target_far_down_a_page_that_scrolls_smoothly_under_a_bar() {
    says_right(
        r#"<style>html { scroll-behavior: smooth }</style><div style="position: fixed; inset: 0 0 45%; background: tan"></div>
        <button style="margin: 2400px 0" onclick="said.append('Right')">Order</button>"#,
        "- tap: Order",
    );
}

#[test]
fn a_drag_and_drop_that_carries_data() {
    says_right(
        r#"<div draggable=true ondragstart="event.dataTransfer.setData('text', 'Right')" style="width: 80px">Card</div>
        <div ondragover="event.preventDefault()" ondrop="said.append(event.dataTransfer.getData('text'))"
          style="margin-top: 200px; padding: 40px">Lane</div>"#,
        "- drag: {from: Card, to: Lane}",
    );
}

#[test]
fn a_slider_in_a_shadow_root_that_is_dragged() {
    says_right(
        r#"<div id=host></div><script>
        const root = host.attachShadow({mode: "closed"});
        root.innerHTML = "<span style='padding: 12px; background: tan'>Grip</span>";
        root.firstChild.onpointerdown = (down) => {
          down.target.setPointerCapture(down.pointerId);
          root.firstChild.onpointerup = (up) => said.append(up.x - down.x == 150 ? "Right" : "Short");
        }</script>"#,
        "- drag: {from: Grip, by: [150, 0]}",
    );
}

#[test]
fn a_script_that_a_second_tab_gets_as_not_modified() {
    let script = |headers: HeaderMap| async move {
        let cache = [(ETAG, "\"1\""), (CACHE_CONTROL, "no-cache")];
        if headers.contains_key(IF_NONE_MATCH) {
            return (StatusCode::NOT_MODIFIED, cache).into_response();
        }
        (
            cache,
            "document.body.append(location.search ? ' Second' : ' First')",
        )
            .into_response()
    };
    let app = page("<a href=/?again target=_blank>Again</a><script src=/app.js></script>");
    passes_and_replays(
        Server::start(app.route("/app.js", get(script))),
        "- tap: Again\n- assert_exists: Second",
    );
}

#[test]
fn a_redirect_that_comes_back_with_several_cookies() {
    let gate = |headers: HeaderMap| async move {
        if headers.contains_key(COOKIE) {
            return Html("<body><script>document.body.append(document.cookie)</script>")
                .into_response();
        }
        (StatusCode::FOUND, [(LOCATION, "/balancer")]).into_response()
    };
    let balancer = || async {
        let cookies = AppendHeaders([(SET_COOKIE, "zone=north"), (SET_COOKIE, "lang=de")]);
        (StatusCode::FOUND, [(LOCATION, "/gate")], cookies)
    };
    let app = page("<a href=/gate>Enter</a>")
        .route("/gate", get(gate))
        .route("/balancer", get(balancer));
    passes_and_replays(
        Server::start(app),
        "- tap: Enter\n- assert_exists: zone=north; lang=de",
    );
}

#[test]
fn one_address_that_answers_differently_after_each_write() {
    let count = Arc::new(AtomicUsize::new(0));
    let read = Arc::clone(&count);
    let counter = get(move || async move { format!("{} likes", read.load(Ordering::SeqCst)) })
        .post(move || async move { count.fetch_add(1, Ordering::SeqCst).to_string() });
    let app = page(
        r#"<p id=said></p><button onclick="fetch('/likes', {method: 'POST'}).then(show)">Like</button>
        <script>const show = async () => said.textContent = await (await fetch("/likes")).text(); show()</script>"#,
    );
    let steps = "- assert_exists: 0 likes\n- tap: Like\n- assert_exists: 1 likes\n- tap: Like\n- assert_exists: 2 likes";
    passes_and_replays(Server::start(app.route("/likes", counter)), steps);
}

#[test]
fn a_request_that_breaks_off_and_is_tried_again() {
    let tries = Arc::new(AtomicUsize::new(0));
    let flaky = move || async move {
        let is_first = tries.fetch_add(1, Ordering::SeqCst) == 0;
        let piece = if is_first {
            Err(std::io::Error::other("reset"))
        } else {
            Ok("Arrived")
        };
        // The browser itself tries again if the connection ends before the answer has begun.
        let beginning = stream::iter([Ok(" ")]);
        let rest = stream::once(async {
            tokio::task::yield_now().await;
            piece
        });
        Body::from_stream(beginning.chain(rest))
    };
    let app = page(
        r#"<button onclick="load().catch(() => (said.append('Retried. '), load()))">Load</button><p id=said></p>
        <script>const load = async () => said.append(await (await fetch("/flaky", {method: "POST"})).text())</script>"#,
    );
    let app = app.route("/flaky", axum::routing::post(flaky));
    passes_and_replays(
        Server::start(app),
        "- tap: Load\n- assert_exists: Retried. Arrived",
    );
}

#[test]
fn a_film_that_is_fetched_in_ranges() {
    let folder = Sandbox::new();
    let film = folder.path("film.webm");
    let mut ffmpeg = std::process::Command::new("ffmpeg");
    ffmpeg.args("-loglevel error -f lavfi -i testsrc=duration=4:size=64x48:rate=5".split(' '));
    assert!(ffmpeg.arg(&film).status().unwrap().success());
    let app = page(
        r#"<video id=film src=/film.webm onseeked="said.append(`At ${currentTime} of ${duration}`)"></video>
        <button onclick="film.currentTime = 3">Skip</button><p id=said></p>"#,
    );
    let app = app.route_service("/film.webm", ServeFile::new(film));
    passes_and_replays(
        Server::start(app),
        "- tap: Skip\n- assert_exists: At 3 of 4",
    );
}

#[test]
fn a_link_whose_only_sign_is_an_icon_in_a_collapsed_pane() {
    says_right(
        r#"<nav style="width: 24px; overflow: hidden"><a data-tip=Services onclick="said.append('Right')">
        <div style="width: 220px; display: flex"><i style="width: 20px; height: 20px; background: tan"></i><span hidden>Services</span></div></a></nav>"#,
        "- tap: {css: 'a[data-tip=Services]'}",
    );
}
