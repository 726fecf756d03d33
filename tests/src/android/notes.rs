//! The small app, as Android views.

use retap_store::{Point, Size};

use super::{App, Reaction, View};
use crate::small_app::{APP_ID, CRASH_MESSAGE, Effect, Kind, SmallApp, Widget};

#[derive(Default)]
pub struct Notes(pub SmallApp);

fn view(widget: Widget) -> View {
    let id = format!("{APP_ID}:id/{}", widget.id);
    let plain = View {
        id,
        text: widget.label,
        bounds: widget.bounds,
        disabled: !widget.enabled,
        ..View::default()
    };
    let is = |class: &str, flags: &[(&'static str, bool)], view: View| View {
        class: format!("android.widget.{class}"),
        flags: flags
            .iter()
            .filter(|flag| flag.1)
            .map(|flag| flag.0)
            .collect(),
        ..view
    };
    let (clickable, focusable) = (("clickable", true), ("focusable", true));
    match widget.kind {
        Kind::Title | Kind::Text => is("TextView", &[], plain),
        Kind::Button => is("Button", &[clickable, focusable], plain),
        Kind::Row => is("TextView", &[clickable, ("long-clickable", true)], plain),
        Kind::Switch { on } => is(
            "Switch",
            &[clickable, ("checkable", true), ("checked", on)],
            plain,
        ),
        Kind::List(rows) => is(
            "ListView",
            &[("scrollable", true)],
            View {
                children: rows.into_iter().map(view).collect(),
                ..plain
            },
        ),
        Kind::Field {
            value,
            secure,
            focused,
        } => {
            let shown = if secure {
                "•".repeat(value.chars().count())
            } else {
                value
            };
            let (text, hint) = (
                if shown.is_empty() {
                    plain.text.clone()
                } else {
                    shown
                },
                plain.text.clone(),
            );
            is(
                "EditText",
                &[
                    clickable,
                    focusable,
                    ("focused", focused),
                    ("password", secure),
                ],
                View {
                    text,
                    hint,
                    ..plain
                },
            )
        }
    }
}

fn reaction(effect: Effect) -> Reaction {
    match effect {
        Effect::None => Reaction::None,
        Effect::Log { tag, text } => Reaction::Log {
            tag: tag.into(),
            text,
        },
        Effect::Crash => {
            Reaction::Crash(format!("java.lang.IllegalStateException: {CRASH_MESSAGE}"))
        }
        Effect::OpenCamera => Reaction::Start("android.media.action.IMAGE_CAPTURE".into()),
        Effect::Leave => Reaction::Finish { has_result: false },
    }
}

impl App for Notes {
    fn package(&self) -> &str {
        APP_ID
    }

    fn launch_activity(&self) -> String {
        format!("{APP_ID}.MainActivity")
    }

    fn start(&mut self, size: Size) {
        self.0.size = size;
        self.0.restart();
    }

    fn wipe(&mut self) {
        self.0.wipe();
    }

    fn activity(&self) -> String {
        format!("{APP_ID}.{}Activity", self.0.page().name())
    }

    fn views(&self) -> Vec<View> {
        self.0.widgets().into_iter().map(view).collect()
    }

    fn touch(&mut self, point: Point, is_long: bool) -> Reaction {
        let Some(widget) = self.0.widget_at(point) else {
            return Reaction::None;
        };
        reaction(if is_long {
            self.0.long_press(&widget)
        } else {
            self.0.tap(&widget)
        })
    }

    fn swipe(&mut self, from: Point, to: Point) {
        self.0.drag_list(to.y - from.y);
    }

    fn back(&mut self) -> Reaction {
        reaction(self.0.back())
    }

    fn focused_field(&mut self) -> Option<&mut String> {
        self.0.focused_field()
    }

    fn receive_result(&mut self) {
        self.0.receive_photo();
    }
}
