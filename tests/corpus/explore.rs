//! Tapp's baselines and maps.

use retap_tests::{Sandbox, Server, corpus};

fn plain_site() -> Server {
    let page = axum::response::Html("<h1>Home</h1>");
    Server::start(axum::Router::new().route("/", axum::routing::get(move || async move { page })))
}

#[test]
fn a_finding_of_tapps_baseline_on_a_screen_never_reached_is_not_rechecked() {
    let site = plain_site();
    let baseline = corpus("tapp/ios-demo/.tapp/baselines/ios/target_bf05ddc53dcded7f.json");
    let result = Sandbox::new().json(
        0,
        &[
            "explore",
            &site.url("/"),
            "--baseline",
            baseline.to_str().unwrap(),
        ],
    );
    assert_eq!(
        result["regression"]["notRechecked"][0]["target"],
        "Add Report"
    );
}

#[test]
fn tapps_map_is_read_and_its_android_routes_are_not_taken_on_the_web() {
    let site = plain_site();
    let map = corpus("tapp/android-login/.tapp/ui-map.json");
    let result = Sandbox::new().json(
        1,
        &[
            "explore",
            &site.url("/"),
            "--goal",
            "Profile",
            "--map",
            map.to_str().unwrap(),
        ],
    );
    assert_eq!(
        (&result["reached"], &result["actionsPerformed"]),
        (&false.into(), &0.into())
    );
}
