//! WebSockets and event streams, as signals.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use retap_store::{Message, MessageDirection, Signal};

use super::Network;
use crate::platform::web::protocol::{self, ResponseData, SocketEvent, StreamMessage};

impl Network {
    pub(super) fn stream_message(
        &mut self,
        StreamMessage {
            request_id,
            event_name,
            event_id,
            data,
        }: StreamMessage,
    ) {
        let data = self
            .feed
            .recorder
            .secrets()
            .scrub_body("", data.as_bytes(), false)
            .into_owned();
        let lines: String = String::from_utf8_lossy(&data)
            .split('\n')
            .map(|line| format!("data: {line}\n"))
            .collect();
        let text = format!("event: {event_name}\nid: {event_id}\n{lines}");
        self.message(
            &request_id,
            MessageDirection::Received,
            text.as_bytes(),
            false,
        );
    }

    pub(super) fn socket_event(&mut self, session: &str, what: &str, event: SocketEvent) {
        let SocketEvent {
            request_id: id,
            url,
            error_message,
            response: frame,
        } = event;
        match what {
            "Created" => {
                let request = protocol::RequestData {
                    url,
                    method: "GET".into(),
                    ..Default::default()
                };
                let open = self.begin(session, request, "websocket".into(), false);
                self.open.insert(id, open);
            }
            "HandshakeResponseReceived" => {
                let Some(number) = self.open.get(&id).map(|open| open.number) else {
                    return;
                };
                self.traffic.progressed(number);
                let data = ResponseData {
                    status: frame.status,
                    headers: frame.headers,
                    ..Default::default()
                };
                self.feed
                    .signal(Signal::Response(self.response(number, data, Vec::new())));
            }
            "FrameSent" | "FrameReceived" if [1, 2].contains(&frame.opcode) => {
                let was_sent = what == "FrameSent";
                let bytes = match frame.opcode {
                    2 => STANDARD.decode(frame.payload_data).unwrap_or_default(),
                    _ => self.scrub_message(&id, frame.payload_data.as_bytes(), was_sent),
                };
                self.message(
                    &id,
                    if was_sent {
                        MessageDirection::Sent
                    } else {
                        MessageDirection::Received
                    },
                    &bytes,
                    frame.opcode == 2,
                );
            }
            "FrameError" => drop(self.finish(&id, None, Some((error_message, false)))),
            "Closed" => drop(self.finish(&id, None, None)),
            _ => {}
        }
    }

    fn scrub_message(&mut self, id: &str, text: &[u8], was_sent: bool) -> Vec<u8> {
        let mut secrets = self.feed.recorder.secrets();
        if !was_sent {
            return secrets.scrub_body("", text, false).into_owned();
        }
        let scrubbed = secrets.sending(|secrets| secrets.scrub_body("", text, true));
        let socket = self.open.get_mut(id);
        let is_first =
            socket.is_some_and(|socket| !std::mem::replace(&mut socket.has_spoken, true));
        secrets.learn_from_sent(&scrubbed, true, is_first);
        scrubbed.into_owned()
    }

    fn message(&mut self, id: &str, direction: MessageDirection, bytes: &[u8], binary: bool) {
        let Some(request) = self.open.get(id).map(|open| open.number) else {
            return;
        };
        self.traffic
            .message(request, direction == MessageDirection::Sent);
        self.feed.signal(Signal::Message(Message {
            request,
            direction,
            body: self.store(bytes),
            binary,
        }));
    }
}
