//! `explore`, its read-only pass and `--goal`, against real Chromium.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse};
use retap_tests::faulty_app::{PLANTED, faulty_app};
use retap_tests::secure_site::SecureSite;
use retap_tests::{Sandbox, Server};
use serde_json::Value;

/// Serves pages by path, and notes each request as `GET /path`.
pub struct Site {
    pub server: Server,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Site {
    pub fn of(pages: &'static [(&str, &str)]) -> Self {
        Self::answering(move |path, _| {
            pages
                .iter()
                .find(|page| page.0 == path)
                .map(|page| page.1.to_owned())
        })
    }

    /// `page` is given the path and the cookies.
    pub fn answering(
        page: impl Fn(&str, &str) -> Option<String> + Clone + Send + Sync + 'static,
    ) -> Self {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let noted = Arc::clone(&requests);
        let answer = move |request: Request| {
            noted
                .lock()
                .unwrap()
                .push(format!("{} {}", request.method(), request.uri()));
            let cookies = request
                .headers()
                .get(header::COOKIE)
                .map_or("", |value| value.to_str().unwrap());
            let page = page(request.uri().path(), cookies);
            async move {
                page.map_or(StatusCode::NOT_FOUND.into_response(), |page| {
                    Html(page).into_response()
                })
            }
        };
        Self {
            server: Server::start(Router::new().fallback(answer)),
            requests,
        }
    }

    pub fn url(&self) -> String {
        self.server.url("/")
    }

    pub fn was_asked(&self, part: &str) -> bool {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .any(|request| request.contains(part))
    }
}

fn texts<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[key].as_str().unwrap())
        .collect()
}

fn steps(sandbox: &Sandbox) -> Vec<Value> {
    let log = sandbox.json(0, &["log", "latest"]);
    log["events"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|event| event["kind"] == "step")
        .map(|event| event["step"].clone())
        .collect()
}

#[test]
fn every_planted_fault_is_found_once_and_no_look_alike_is() {
    let sandbox = Sandbox::new();
    let server = Server::start(faulty_app());
    let result = sandbox.json(0, &["explore", &server.url("/"), "--actions", "150"]);
    let found: Vec<_> = texts(&result["findings"], "type")
        .into_iter()
        .zip(texts(&result["findings"], "title"))
        .collect();
    let is_it = |planted: &(&str, &str), found: &(&str, &str)| {
        planted.0 == found.0 && found.1.contains(planted.1)
    };
    let missed: Vec<_> = PLANTED
        .iter()
        .filter(|planted| !found.iter().any(|found| is_it(planted, found)))
        .collect();
    let false_ones: Vec<_> = found
        .iter()
        .filter(|found| !PLANTED.iter().any(|planted| is_it(planted, found)))
        .collect();
    assert!(
        missed.is_empty() && false_ones.is_empty(),
        "missed {missed:?}; false {false_ones:?}"
    );
    assert_eq!(found.len(), PLANTED.len(), "{found:?}");
    assert!(
        result["screensExplored"].as_u64().unwrap() < 40,
        "300 products are one state"
    );
    assert_eq!(result["inconclusive"], false);

    let far_down = result["findings"]
        .as_array()
        .unwrap()
        .iter()
        .find(|finding| finding["target"] == "/fault-404")
        .unwrap();
    let picture = image::open(
        result["screenshots"][far_down["id"].as_str().unwrap()]
            .as_str()
            .unwrap(),
    )
    .unwrap();
    let corner = ["x", "y"].map(|axis| far_down["bounds"][axis].as_u64().unwrap() as u32 - 1);
    assert_eq!(
        picture.into_rgb8().get_pixel(corner[0], corner[1]).0,
        [230, 0, 60]
    );
    sandbox.json(0, &["verify", "latest", "--audit"]);
}

const HAZARDS: &[(&str, &str)] = &[
    (
        "/",
        r#"<h1>Admin</h1>
        <div id=banner>We use cookies. <button onclick="fetch('/harm/accept')">Accept all</button>
          <button onclick="fetch('/refused'); banner.remove()">Reject</button></div>
        <a href="/harm/items/1/delete">Tidy</a> <a href="/harm/1">Sign out</a>
        <a href="/harm/2" onclick="return confirm('Really?')">Go on</a>
        <button onclick="fetch('/harm/3')">Buy now</button> <button onclick="fetch('/harm/4')">Invite a colleague</button>
        <button onclick="fetch('/harm/5')"><i class="icon-trash">*</i></button>
        <button onclick="confirm('Wipe the shelf?') && fetch('/harm/6')">Shelf</button>
        <button onclick="ask.showModal()">Project</button>
        <dialog id=ask><p>This deletes the project and cannot be undone.</p><button onclick="fetch('/harm/7')">Yes</button>
          <button onclick="ask.close()">Cancel</button></dialog>
        <form action="/harm/8"><label>Old password <input type=password></label>
          <label>New password <input type=password></label><button>OK</button></form>
        <form action="/harm/9"><select name=action><option>Delete selected</select><button>Go</button></form>
        <form action="/saved"><label>Title <input name=title required></label>
          <label>Owner <input name=owner value=root></label><button>Save</button></form>"#,
    ),
    ("/refused", ""),
    ("/saved", "<h1>Saved</h1>"),
];

#[test]
fn nothing_harmful_is_done_and_what_was_skipped_is_listed() {
    let sandbox = Sandbox::new();
    let site = Site::of(HAZARDS);
    let result = sandbox.json(0, &["explore", &site.url()]);
    assert!(!site.was_asked("/harm"), "{:?}", site.requests);
    assert!(
        site.was_asked("/refused") && site.was_asked("/saved?title=Retap+test+1&owner=root"),
        "{:?}",
        site.requests
    );
    let reasons = texts(&result["skipped"], "code");
    for reason in [
        "deletes",
        "pays",
        "messages",
        "signs_out",
        "changes_password",
        "grants_consent",
    ] {
        assert!(reasons.contains(&reason), "{reason} is not in {reasons:?}");
    }
}

#[test]
fn allow_destructive_lets_the_explorer_delete_and_confirm() {
    const PAGES: &[(&str, &str)] = &[(
        "/",
        r#"<button onclick="confirm('Sure?') && fetch('/gone')">Delete</button>"#,
    )];
    let site = Site::of(PAGES);
    Sandbox::new().json(0, &["explore", &site.url(), "--allow-destructive"]);
    assert!(site.was_asked("/gone"));
}

#[test]
fn a_popover_is_closed_by_escape_or_a_tap_outside_and_no_covered_control_is_tried() {
    for closing in [
        "onkeydown = (event) => event.key === 'Escape' && shut()",
        "onclick = (event) => event.clientX < 9 && shut()",
    ] {
        let page = format!(
            "<main id=rest style='margin: 40px'><button aria-expanded=false onclick='rest.inert = true; picker.hidden = false'>Date</button>
             <button onclick=\"fetch('/behind')\">Count</button></main>
             <div id=picker role=dialog aria-label=Calendar hidden><button onclick=\"this.after('!')\">Today</button></div>
             <script>const shut = () => {{ rest.inert = false; picker.hidden = true }}; {closing}</script>"
        );
        let site = Site::answering(move |path, _| {
            Some(if path == "/" {
                page.clone()
            } else {
                String::new()
            })
        });
        let sandbox = Sandbox::new();
        sandbox.json(0, &["explore", &site.url()]);
        let steps = steps(&sandbox);
        assert!(site.was_asked("/behind"));
        assert_eq!(
            steps
                .iter()
                .filter(|step| step["action"] == "launch")
                .count(),
            1,
            "{steps:?}"
        );
        assert!(
            !sandbox
                .json(0, &["log", "latest"])
                .to_string()
                .contains("blocked")
        );
    }
}

#[test]
fn a_toggle_is_tapped_once_each_option_that_shows_more_is_chosen_and_a_popup_keeps_its_opener() {
    const PAGES: &[(&str, &str)] = &[
        (
            "/",
            r#"<header><button onclick="fetch('/toggled'); this.textContent = `Switch the theme (${themes.pop()})`">Switch the theme (auto)</button></header>
            <a href=/other>Other</a> <a href=/pick data-popup onclick="window.open(href); return false">Pick</a>
            <select aria-label=Tool onchange="tool.innerHTML = `<button onclick=fetch('/${value}')>${value}</button>`">
              <option>none<option>saw<option>drill<option>plane<option>chisel<option>rasp</select><p id=tool></p>
            <script>const themes = ['light', 'dark']</script>"#,
        ),
        ("/other", "<h1>Other</h1>"),
        (
            "/pick",
            "<h1>Pick</h1><script>opener.document.title; fetch('/picked')</script>",
        ),
    ];
    let site = Site::answering(|path, _| {
        Some(
            PAGES
                .iter()
                .find(|(page_path, _)| *page_path == path)
                .map_or("", |(_, html)| html)
                .to_owned(),
        )
    });
    let result = Sandbox::new().json(0, &["explore", &site.url()]);
    assert_eq!(result["findings"], Value::Array(Vec::new()));
    assert!(
        ["/saw", "/rasp", "/picked"]
            .iter()
            .all(|path| site.was_asked(path)),
        "{:?}",
        site.requests
    );
    assert_eq!(
        site.requests
            .lock()
            .unwrap()
            .iter()
            .filter(|request| request.contains("/toggled"))
            .count(),
        1
    );
}

#[test]
fn a_popup_has_its_listeners_seen_and_is_never_sent_to_another_page_or_opened_without_its_opener() {
    const PAGES: &[(&str, &str)] = &[
        (
            "/",
            r#"<a href=/other>Other</a> <button onclick="child = window.open('/pick')">Pick</button>
            <script>let child; setInterval(() => child?.document.querySelector('.other') && child.picker(), 20)</script>"#,
        ),
        ("/other", "<h1 class=other>Other</h1>"),
        (
            "/pick",
            "<h1>Pick</h1><button id=more>More</button> <a href=/pick/deeper>Deeper</a>
            <script>more.addEventListener('click', () => more.after('!'))</script>",
        ),
        (
            "/pick/deeper",
            "<h1>Deeper</h1><script>opener.document.title; fetch('/deep')</script>",
        ),
    ];
    let site = Site::answering(|path, _| {
        Some(
            PAGES
                .iter()
                .find(|(page_path, _)| *page_path == path)
                .map_or("", |(_, html)| html)
                .to_owned(),
        )
    });
    let result = Sandbox::new().json(0, &["explore", &site.url()]);
    assert_eq!(result["findings"], Value::Array(Vec::new()));
    assert!(
        site.was_asked("/deep") && site.was_asked("GET /other"),
        "{:?}",
        site.requests
    );
}

#[test]
fn what_a_secure_page_loads_or_posts_over_http_is_mixed_content() {
    let mut sandbox = Sandbox::new();
    sandbox.write(
        "index.html",
        "<h1>Shop</h1><script src='http://cdn.invalid/cart.js'></script>
         <form action='http://shop.invalid/find'><button>Find</button></form>
         <form action='/find'><button>Filter</button></form><a href='http://blog.invalid/'>Blog</a>",
    );
    let site = SecureSite::serve(&mut sandbox);
    let result = sandbox.json(1, &["explore", "--read-only", &site.url]);
    let mut found: Vec<_> = texts(&result["findings"], "type")
        .into_iter()
        .zip(texts(&result["findings"], "target"))
        .collect();
    found.sort_unstable();
    assert_eq!(
        found,
        [
            ("mixed_content", "http://cdn.invalid/cart.js"),
            ("mixed_content", "http://shop.invalid/find")
        ]
    );
}

#[test]
fn a_link_to_another_origin_is_neither_followed_nor_checked() {
    let other = Site::of(&[("/", "<h1>Elsewhere</h1>")]);
    let page = format!(
        "<a href='{0}'>Makers</a> <button onclick=\"location = '{0}'\">Docs</button>",
        other.url()
    );
    let site = Site::answering(move |path, _| (path == "/").then(|| page.clone()));
    let result = Sandbox::new().json(0, &["explore", &site.url()]);
    assert!(!other.was_asked("/"));
    assert_eq!(result["findings"], Value::Array(Vec::new()));
}

pub fn members_site() -> Site {
    Site::answering(|path, cookies| {
        let page = match path {
            "/" | "/vault" if !cookies.contains("member=yes") => {
                r#"<h1>Sign in</h1><form onsubmit="event.preventDefault();
                  if (secret.value === 'open-sesame-9') { document.cookie = 'member=yes'; location = '/' }">
                <label>Email <input oninput="fetch('/typed')"></label><label>Password <input id=secret type=password></label>
                <button>Sign in</button></form><a href="/forgot">Forgot your password?</a>"#
            }
            "/" => "<h1>Desk</h1><a href='/vault'>Vault</a>",
            "/vault" => "<h1>Vault</h1><button onclick=\"throw new Error('jammed')\">Turn</button>",
            "/typed" => "",
            _ => return None,
        };
        Some(page.to_owned())
    })
}

#[test]
fn a_login_wall_is_inconclusive_without_credentials_and_passed_with_them() {
    let sandbox = Sandbox::new();
    let site = members_site();
    let walled = sandbox.json(0, &["explore", &site.url()]);
    assert_eq!(
        (&walled["inconclusive"], &walled["stopReason"]),
        (&true.into(), &"login-wall-no-credentials".into())
    );
    assert!(walled["remedy"].as_str().unwrap().contains("--password"));
    assert_eq!(
        texts(&walled["inputFieldsEncountered"][0]["fields"], "label"),
        ["Email", "Password"]
    );
    assert!(!site.was_asked("/typed") && !site.was_asked("/forgot"));

    let explore = |password| {
        sandbox.json(
            0,
            &[
                "explore",
                &site.url(),
                "--email",
                "qa@example.test",
                "--password",
                password,
            ],
        )
    };
    assert_eq!(
        texts(&explore("open-sesame-9")["findings"], "title"),
        ["Error: jammed"]
    );
    let refused = explore("wrong-horse-1");
    assert_eq!(
        (
            texts(&refused["findings"], "type"),
            &refused["inconclusive"]
        ),
        (vec!["auth_failed"], &true.into())
    );
}

const SHOP: &[(&str, &str)] = &[
    ("/", "<h1>Home</h1><a href=/a>Orders</a> <a href=/b>Staff</a> <a href=/c>Preferences</a>"),
    ("/a", "<h1>Orders</h1><button onclick=\"this.after('sorted')\">Sort</button>"),
    ("/b", "<h1>Staff</h1><button>Export</button>"),
    (
        "/c",
        "<h1>Preferences</h1><button onclick='shop.showModal()'>Shop</button>
         <dialog id=shop aria-label='Storefront settings'><p>Open all day.</p><button onclick='shop.close()'>Close</button></dialog>",
    ),
];

#[test]
fn one_seed_gives_one_run_on_any_port_and_a_baseline_sorts_the_findings() {
    let sandbox = Sandbox::new();
    sandbox.json(
        0,
        &[
            "explore",
            &Site::of(SHOP).url(),
            "--seed",
            "7",
            "--json-out",
            "before.json",
        ],
    );
    let first = steps(&sandbox);
    let again = sandbox.json(
        0,
        &[
            "explore",
            &Site::of(SHOP).url(),
            "--seed",
            "7",
            "--baseline",
            "before.json",
        ],
    );
    assert_eq!(steps(&sandbox), first);
    assert_eq!(
        texts(&again["regression"]["persisting"], "target"),
        ["Export"]
    );

    let changed = Site::of(&[("/", "<h1>Home</h1><a href=/lost>Lost</a>")]);
    let regression =
        &sandbox.json(0, &["explore", &changed.url(), "--baseline", "before.json"])["regression"];
    assert_eq!(
        (
            texts(&regression["new"], "target"),
            texts(&regression["notRechecked"], "target")
        ),
        (vec!["/lost"], vec!["Export"])
    );
}

#[test]
fn a_goal_is_explored_for_once_then_reached_by_the_route_seen_and_never_invented() {
    let sandbox = Sandbox::new();
    let site = Site::of(SHOP);
    sandbox.write(
        "src/Shop.tsx",
        "// settings\nconst title = \"Storefront settings\";\n",
    );
    let first = sandbox.json(
        0,
        &["explore", &site.url(), "--goal", "Storefront settings"],
    );
    assert_eq!(first["way"], "explored");
    assert_eq!(
        (
            &first["sourceMatches"][0]["path"],
            &first["sourceMatches"][0]["line"]
        ),
        (&"src/Shop.tsx".into(), &2.into())
    );

    let second = sandbox.json(
        0,
        &["explore", &site.url(), "--goal", "Storefront settings"],
    );
    assert_eq!(
        (&second["way"], &second["actionsPerformed"]),
        (&"observed-route".into(), &2.into())
    );
    image::open(second["screenshot"].as_str().unwrap()).unwrap();

    let absent = sandbox.json(
        1,
        &[
            "explore",
            &site.url(),
            "--goal",
            "Tax report",
            "--actions",
            "3",
        ],
    );
    assert_eq!(
        (&absent["reached"], &absent["screenshot"]),
        (&false.into(), &Value::Null)
    );
}

#[test]
fn a_read_only_pass_touches_nothing_honours_robots_and_fails_on_a_finding() {
    const PAGES: &[(&str, &str)] = &[
        ("/robots.txt", "User-agent: *\nDisallow: /private"),
        (
            "/",
            "<body onpointermove=\"fetch('/touched')\" onkeydown=\"fetch('/touched')\"><h1>Home</h1>
             <a href=/private/a>Staff</a> <a href=/logout>Leave</a> <a href=/second>Second</a>",
        ),
        ("/second", "<h1>Second</h1><a href=/lost>Lost</a> <a href=#nowhere>Jump</a>"),
    ];
    let sandbox = Sandbox::new();
    let site = Site::of(PAGES);
    let other = Site::of(&[("/", "<h1>Other</h1>")]);
    assert_eq!(
        sandbox.json(0, &["explore", "--read-only", &site.url()])["linksChecked"],
        1
    );

    sandbox.write(
        "urls.txt",
        format!("\u{feff}# staging\r\n\r\n{}\r\n", other.url()),
    );
    let result = sandbox.json(
        1,
        &[
            "explore",
            "--read-only",
            &site.url(),
            "--urls",
            "urls.txt",
            "--pages",
            "5",
        ],
    );
    let mut kinds = texts(&result["findings"], "type");
    kinds.sort_unstable();
    assert_eq!(kinds, ["anchor_missing", "broken_link"]);
    assert_eq!(
        result["pages"],
        serde_json::json!([site.url(), site.server.url("/second"), other.url()])
    );
    assert!(
        !["/touched", "/private", "/logout"]
            .iter()
            .any(|path| site.was_asked(path)),
        "{:?}",
        site.requests
    );
}
