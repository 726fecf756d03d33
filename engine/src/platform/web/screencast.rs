//! Records the video frames between two screenshots.
//!
//! A screencast costs the browser a copy and an encode of every frame, so it starts only once a step has
//! taken long enough for there to be something to see.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use retap_store::video::Frame;
use tokio::time::{Duration, sleep};

use super::commands::{AcknowledgeFrame, StartScreencast, StopScreencast};
use super::connection::Connection;
use super::protocol::ScreencastFrame;
use crate::driver::Feed;

/// The browser sends no further frame until the last is acknowledged, which sets the frame rate.
const FRAME_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(super) struct Screencast {
    /// The session of the tab that is being recorded, if any is.
    session: Option<String>,
}

impl Screencast {
    pub fn start(&mut self, connection: &Connection, session: &str) {
        if self.session.as_deref() != Some(session) {
            self.stop(connection);
            let start = StartScreencast {
                format: "jpeg",
                quality: 70,
            };
            connection.post(Some(session), start);
            self.session = Some(session.to_owned());
        }
    }

    pub fn stop(&mut self, connection: &Connection) {
        if let Some(session) = self.session.take() {
            connection.post(Some(&session), StopScreencast {});
        }
    }

    /// Records a frame, and acknowledges it when the next one is due.
    pub fn handle_frame(
        &self,
        connection: &Connection,
        feed: &Feed,
        session: &str,
        frame: ScreencastFrame,
    ) {
        // A frame from before the last screen would put an older picture after it.
        let is_current = self.session.as_deref() == Some(session);
        if is_current && let Ok(jpeg) = STANDARD.decode(frame.data) {
            feed.frame(Frame::Motion(jpeg));
        }
        let connection = connection.clone();
        let session = session.to_owned();
        tokio::spawn(async move {
            sleep(FRAME_INTERVAL).await;
            let session_id = frame.session_id;
            connection.post(Some(&session), AcknowledgeFrame { session_id });
        });
    }
}
