//! The small app, as Android views.

use retap_store::{Point, Size};

use super::{App, Reaction, View};
use crate::small_app::{APP_ID, CRASH_MESSAGE, Effect, Kind, SmallApp, Widget};

#[derive(Default)]
pub struct Notes(pub SmallApp);

fn view(widget: Widget) -> View {
    let (class, flags) = match widget.kind {
        Kind::Title | Kind::Text => ("TextView", vec![]),
        Kind::Button => ("Button", vec!["clickable", "focusable"]),
        Kind::Row => ("TextView", vec!["clickable", "long-clickable"]),
        Kind::Switch { .. } => ("Switch", vec!["clickable", "checkable"]),
        Kind::List(_) => ("ListView", vec!["scrollable"]),
        Kind::Field { .. } => ("EditText", vec!["clickable", "focusable"]),
    };
    let mut node = View {
        class: format!("android.widget.{class}"),
        id: format!("{APP_ID}:id/{}", widget.id),
        text: widget.label,
        bounds: widget.bounds,
        disabled: !widget.enabled,
        flags,
        ..View::default()
    };
    match widget.kind {
        Kind::Switch { on: true } => node.flags.push("checked"),
        Kind::List(rows) => node.children = rows.into_iter().map(view).collect(),
        Kind::Field {
            value,
            secure,
            focused,
        } => {
            // An empty field reports its hint as its text.
            node.hint = node.text.clone();
            if !value.is_empty() {
                node.text = if secure {
                    "•".repeat(value.chars().count())
                } else {
                    value
                };
            }
            if focused {
                node.flags.push("focused");
            }
            if secure {
                node.flags.push("password");
            }
        }
        _ => {}
    }
    node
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
