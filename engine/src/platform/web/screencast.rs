//! The frames between screens.
//!
//! Filming costs the browser a copy and an encode of every frame, so it starts only once a step has
//! taken long enough for there to be something to see.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use retap_store::video::Frame;

use super::commands::{AcknowledgeFrame, StartScreencast, StopScreencast};
use super::connection::Connection;
use super::protocol::ScreencastFrame;
use crate::driver::Feed;

/// The browser sends no further frame until the last is acknowledged, which sets the frame rate.
const FRAME_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(super) struct Screencast {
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

    pub fn frame(
        &self,
        connection: &Connection,
        feed: &Feed,
        session: &str,
        frame: ScreencastFrame,
    ) {
        // A frame from before the last screen would put an older picture after it.
        let is_current = self.session.as_deref() == Some(session);
        if let Some(jpeg) = is_current
            .then(|| STANDARD.decode(frame.data).ok())
            .flatten()
        {
            feed.frame(Frame::Motion(jpeg));
        }
        let (connection, session) = (connection.clone(), session.to_owned());
        tokio::spawn(async move {
            tokio::time::sleep(FRAME_INTERVAL).await;
            let session_id = frame.session_id;
            connection.post(Some(&session), AcknowledgeFrame { session_id });
        });
    }
}
