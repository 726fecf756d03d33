//! `verify RUN` against a live app.

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use retap_tests::{Sandbox, Server};

use crate::flow::{assert_has, run};

/// Shows a clock and fresh ids, and a price on its second page.
fn shop(price: &'static str) -> Server {
    let fresh = "<p id=at></p><script>at.textContent = `At ${new Date().toISOString()}, visit ${crypto.randomUUID()} on ${location.origin}`</script>";
    let home = move || async move { Html(format!("<h1>Shop</h1><a href=/cart>Cart</a>{fresh}")) };
    let cart = move || async move { Html(format!("<h1>Cart</h1><p>Total: {price}</p>{fresh}")) };
    Server::start(
        Router::new()
            .route("/", get(home))
            .route("/cart", get(cart)),
    )
}

#[test]
fn clocks_ids_and_the_origin_are_no_divergence_and_a_changed_price_is() {
    let sandbox = Sandbox::new();
    let recorded = shop("$10");
    let steps = format!(
        "- tap: Cart\n- assert_url: {}\n- back: true",
        recorded.url("/cart")
    );
    let run_id = run(&sandbox, 0, &recorded.url("/"), &steps)["runId"].take();
    let same = shop("$10");
    let dearer = shop("$12");
    drop(recorded);

    let verified = sandbox.json(0, &["verify", "latest", "--url", &same.url("")]);
    assert_eq!(
        (
            &verified["verifiedRunId"],
            verified["steps"].as_array().unwrap().len()
        ),
        (&run_id, 3)
    );

    let diverged = sandbox.json(1, &["verify", "latest", "--url", &dearer.url("")]);
    let failure = &diverged["primaryFailure"];
    assert_eq!(
        (
            &failure["code"],
            &failure["stepIndex"],
            diverged["steps"].as_array().unwrap().len()
        ),
        (&"diverged".into(), &0.into(), 1)
    );
    assert_has(&failure["expected"], "Total: $10");
    assert_has(&failure["actual"], "Total: $12");
}

#[test]
fn a_page_that_never_stops_changing_verifies() {
    let sandbox = Sandbox::new();
    let server = crate::step_loop::app();
    run(
        &sandbox,
        0,
        &server.url("/restless.html"),
        "- tap: Go\n- assert_exists: Tapped 1.",
    );
    sandbox.json(0, &["verify", "latest"]);
    drop(server);
    sandbox.json(0, &["verify", "latest", "--offline"]);
}

#[test]
fn a_recorded_failure_is_reproduced_until_the_app_is_mended() {
    let sandbox = Sandbox::new();
    let broken = shop("$12");
    let mended = shop("$10");
    run(
        &sandbox,
        1,
        &broken.url("/cart"),
        "- {assert_exists: 'Total: $10', timeoutMs: 100}",
    );
    for arguments in [
        &["verify", "latest"][..],
        &["verify", "latest", "--offline"],
    ] {
        let again = sandbox.json(1, arguments);
        assert_eq!(
            (&again["reproduced"], &again["primaryFailure"]["code"]),
            (&true.into(), &"assertion_failed".into())
        );
    }
    assert_eq!(
        sandbox.json(1, &["verify", "latest", "--url", &mended.url("")])["reproduced"],
        false
    );
}
