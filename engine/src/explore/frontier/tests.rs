//! Tests of which move the frontier picks.

use super::*;

fn tap(key: &str, weight: f64) -> Move {
    Move {
        key: key.into(),
        narrow_group: key.into(),
        wide_group: key.into(),
        shape: key.into(),
        weight,
        max_fruitless_tries: 12,
        ..Move::default()
    }
}

fn frontier_with(moves: &[Move], history: History) -> Frontier {
    let mut frontier = Frontier::new(1, history);
    for seen in moves {
        frontier.add(seen, &Origin::default(), &mut Discovery::default());
    }
    frontier
}

fn best(frontier: &Frontier) -> Option<String> {
    let position = Position {
        state: 0,
        page: "/",
        is_covered: false,
        available: &HashMap::new(),
        revealed: &HashSet::new(),
        repeatable: None,
        may_replay: true,
    };
    frontier.best(&position, None)
}

#[test]
fn the_heaviest_untried_move_is_chosen_unless_another_job_has_it() {
    let mut frontier = frontier_with(&[tap("light", 2.0), tap("heavy", 8.0)], History::default());
    assert_eq!(best(&frontier).as_deref(), Some("heavy"));
    frontier.set_claimed("heavy", true);
    assert_eq!(best(&frontier).as_deref(), Some("light"));
    frontier.set_claimed("heavy", false);
    frontier.record_try("heavy", 0, Discovery::default());
    assert_eq!(best(&frontier).as_deref(), Some("light"));
}

#[test]
fn an_opened_list_is_left_by_one_choice() {
    let option = |key: &str, element| Move {
        intent: Intent::Choose,
        element,
        ..tap(key, 5.0)
    };
    let options = [option("oldest", 1), option("largest", 2)];
    let mut frontier = frontier_with(&options, History::default());
    let available = HashMap::from(options.map(|option| (option.key.clone(), option)));
    let position = Position {
        state: 0,
        page: "/",
        is_covered: true,
        available: &available,
        revealed: &available.keys().cloned().collect(),
        repeatable: None,
        may_replay: true,
    };
    assert_eq!(frontier.first_choice(&position).as_deref(), Some("oldest"));
    frontier.record_try("oldest", 0, Discovery::default());
    assert_eq!(frontier.first_choice(&position), None);
}

#[test]
fn a_move_that_failed_twice_is_given_up() {
    let mut frontier = frontier_with(&[tap("save", 8.0)], History::default());
    frontier.record_failure("save", false);
    assert_eq!(frontier.untried(), 1);
    frontier.record_failure("save", false);
    assert_eq!(frontier.untried(), 0);
    assert_eq!(best(&frontier), None);
}

#[test]
fn the_navigation_comes_before_heavier_controls() {
    let entry = Move {
        intent: Intent::Navigate,
        ..tap("orders", 7.0)
    };
    let frontier = frontier_with(&[tap("tab", 12.0), entry], History::default());
    assert_eq!(best(&frontier).as_deref(), Some("orders"));
}

#[test]
fn a_group_whose_first_try_ran_new_code_comes_before_one_that_ran_none() {
    let in_group = |key: &str, group: &str| Move {
        key: key.into(),
        ..tap(group, 8.0)
    };
    let moves = [("a1", "a"), ("a2", "a"), ("b1", "b"), ("b2", "b")];
    let moves = moves.map(|(key, group)| in_group(key, group));
    for (fruitful, dull, expected) in [("a1", "b1", "a2"), ("b1", "a1", "b2")] {
        let mut frontier = frontier_with(&moves, History::default());
        let new_code = Discovery {
            new_code: true,
            ..Discovery::default()
        };
        frontier.record_try(fruitful, 0, new_code);
        frontier.record_try(dull, 0, Discovery::default());
        assert_eq!(best(&frontier).as_deref(), Some(expected));
    }
}

#[test]
fn the_panels_that_lead_to_new_requests_are_opened_before_others() {
    let in_group = |key: &str, group: &str| Move {
        key: key.into(),
        ..tap(group, 8.0)
    };
    let moves = [("a1", "a"), ("a2", "a"), ("b1", "b"), ("b2", "b")];
    let moves = moves.map(|(key, group)| in_group(key, group));
    for (opener, expected) in [("a1", "a2"), ("b1", "b2")] {
        let mut frontier = frontier_with(&moves, History::default());
        frontier.record_try("a1", 0, Discovery::default());
        frontier.record_try("b1", 0, Discovery::default());
        let inside = Origin {
            shortest: Route::default().followed_by(opener),
            ..Origin::default()
        };
        let mut discovery = Discovery {
            new_request: true,
            ..Discovery::default()
        };
        frontier.add(&tap("run", 8.0), &inside, &mut discovery);
        frontier.record_try("run", 0, discovery);
        assert_eq!(best(&frontier).as_deref(), Some(expected));
    }
}

#[test]
fn what_earlier_runs_never_saw_or_never_tried_comes_first() {
    let moves = [tap("old", 8.0), tap("new", 2.0)];
    let mut earlier = frontier_with(&moves[..1], History::default());
    earlier.record_try("old", 0, Discovery::default());
    let Coverage { seen, tried, .. } = earlier.coverage().clone();
    let histories = [
        History {
            seen,
            ..History::default()
        },
        History {
            tried,
            ..History::default()
        },
    ];
    for history in histories {
        assert_eq!(
            best(&frontier_with(&moves, history)).as_deref(),
            Some("new")
        );
    }
}
