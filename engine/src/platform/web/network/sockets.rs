//! Logs WebSockets and event streams as signals.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use retap_store::{Message, MessageDirection, Signal};

use super::Network;
use super::responses::Failure;
use crate::platform::web::protocol::{
    RequestData, ResponseData, SocketEvent, SocketFrame, StreamMessage,
};

const TEXT_OPCODE: u8 = 1;
const BINARY_OPCODE: u8 = 2;

impl Network {
    /// Logs a message of an event stream, in the form in which a server sends it.
    pub(super) fn stream_message(&mut self, message: StreamMessage) {
        let data = self.scrub_received(message.data.as_bytes());
        let mut text = format!("event: {}\nid: {}\n", message.event_name, message.event_id);
        for line in String::from_utf8_lossy(&data).split('\n') {
            text.push_str(&format!("data: {line}\n"));
        }
        let id = &message.request_id;
        self.log_message(id, MessageDirection::Received, text.as_bytes(), false);
    }

    /// Handles a WebSocket event. `name` is its method without `Network.webSocket`.
    pub(super) fn socket_event(&mut self, session: &str, name: &str, event: SocketEvent) {
        let id = event.request_id;
        match name {
            "Created" => {
                let request = RequestData {
                    url: event.url,
                    method: "GET".into(),
                    ..RequestData::default()
                };
                let open = self.log_request(session, request, "websocket".into(), false);
                self.open.insert(id, open);
            }
            "HandshakeResponseReceived" => self.log_handshake(&id, event.response),
            "FrameSent" => self.log_frame(&id, MessageDirection::Sent, event.response),
            "FrameReceived" => self.log_frame(&id, MessageDirection::Received, event.response),
            "FrameError" => {
                let failure = Failure {
                    error: event.error_message,
                    cancelled: false,
                };
                self.finish(&id, None, Some(failure));
            }
            "Closed" => {
                self.finish(&id, None, None);
            }
            _ => {}
        }
    }

    fn log_handshake(&mut self, id: &str, handshake: SocketFrame) {
        let Some(socket) = self.open.get(id) else {
            return;
        };
        self.traffic.progressed(socket.number);
        let response = ResponseData {
            status: handshake.status,
            headers: handshake.headers,
            ..ResponseData::default()
        };
        self.log_bodiless_response(socket.number, response, Vec::new());
    }

    /// Logs a text or binary frame. Control frames are ignored.
    fn log_frame(&mut self, id: &str, direction: MessageDirection, frame: SocketFrame) {
        let payload = frame.payload_data.as_bytes();
        let bytes = match frame.opcode {
            BINARY_OPCODE => STANDARD.decode(payload).unwrap_or_default(),
            TEXT_OPCODE if direction == MessageDirection::Sent => self.scrub_sent(id, payload),
            TEXT_OPCODE => self.scrub_received(payload),
            _ => return,
        };
        self.log_message(id, direction, &bytes, frame.opcode == BINARY_OPCODE);
    }

    fn scrub_received(&self, text: &[u8]) -> Vec<u8> {
        let mut secrets = self.feed.recorder.secrets();
        secrets.scrub_body("", text, false).into_owned()
    }

    fn scrub_sent(&mut self, id: &str, text: &[u8]) -> Vec<u8> {
        let mut secrets = self.feed.recorder.secrets();
        let scrubbed = secrets.track_first_sent(|secrets| secrets.scrub_body("", text, true));
        let mut is_first = false;
        if let Some(socket) = self.open.get_mut(id) {
            is_first = !socket.has_sent_message;
            socket.has_sent_message = true;
        }
        secrets.learn_from_sent(&scrubbed, true, is_first);
        scrubbed.into_owned()
    }

    fn log_message(&mut self, id: &str, direction: MessageDirection, bytes: &[u8], binary: bool) {
        let Some(request) = self.open.get(id).map(|open| open.number) else {
            return;
        };
        let was_sent = direction == MessageDirection::Sent;
        self.traffic.message(request, was_sent);
        self.feed.signal(Signal::Message(Message {
            request,
            direction,
            body: self.store(bytes),
            binary,
        }));
    }
}
