//! The socket to one process of the client, and the browsers that the process has started.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures_util::{SinkExt, StreamExt, future, sink, stream};
use serde::Deserialize;
use tokio::net::UnixStream;
use tokio::net::unix::OwnedReadHalf;
use tokio::sync::{OnceCell, mpsc};
use tokio_util::bytes::Bytes;
use tokio_util::codec::{AnyDelimiterCodec, FramedRead, FramedWrite};
use tracing::debug;

use super::Notice;
use crate::platform::web::commands::{GetVersion, SetAutoAttach};
use crate::platform::web::connection::{CallError, Connection};
use crate::platform::web::protocol::parse_text;
use crate::platform::web::settings::MachineSettings;

/// A longer message ends the link, and the process then goes on without retap.
const MAX_MESSAGE_BYTES: usize = 256 << 20;

/// One process's connection. `hooks/link.cjs` is its other end.
pub struct Link {
    incoming: FramedRead<OwnedReadHalf, AnyDelimiterCodec>,
    outgoing: mpsc::UnboundedSender<String>,
    /// Each browser by its number, with the channel that takes its DevTools messages.
    browsers: HashMap<u32, (Arc<ClientBrowser>, mpsc::UnboundedSender<Bytes>)>,
}

/// A notice with its circumstances. If the client waits for it, dropping it lets the client go on.
pub struct Message {
    pub notice: Notice,
    pub browser: Option<Arc<ClientBrowser>>,
    /// The id of the tab that it is about. It is empty if there is none.
    pub tab: String,
    _hold: Option<Hold>,
}

struct Hold {
    number: u64,
    outgoing: mpsc::UnboundedSender<String>,
}

#[derive(Deserialize)]
struct Envelope {
    hold: Option<u64>,
    browser: Option<u32>,
    #[serde(default)]
    tab: String,
}

/// A browser of the client, in which retap has a session of its own.
pub struct ClientBrowser {
    pub(super) connection: Connection,
    build: OnceCell<String>,
    /// What a page of each region has answered. A new renderer is slow to load the fonts and the time zones.
    pub(super) machines: Mutex<HashMap<Region, MachineSettings>>,
}

/// The time zone and the locale that the client gave a context.
pub(super) type Region = (Option<String>, Option<String>);

impl Link {
    pub(super) fn new(stream: UnixStream) -> Self {
        let (reader, writer) = stream.into_split();
        let codec = AnyDelimiterCodec::new_with_max_length(vec![0], vec![0], MAX_MESSAGE_BYTES);
        let (outgoing, mut queue) = mpsc::unbounded_channel::<String>();
        let mut writer = FramedWrite::new(writer, codec.clone());
        tokio::spawn(async move {
            while let Some(message) = queue.recv().await {
                // Commands come in bursts, and each write wakes the client's process.
                let written = if queue.is_empty() {
                    writer.send(message).await
                } else {
                    writer.feed(message).await
                };
                if written.is_err() {
                    return;
                }
            }
        });
        Self {
            incoming: FramedRead::with_capacity(reader, codec, 1 << 16),
            outgoing,
            browsers: HashMap::new(),
        }
    }

    /// Returns the next notice, or `None` once the process has gone. The browsers are heard only while this is awaited.
    pub async fn next(&mut self) -> Option<Message> {
        loop {
            let bytes = self.incoming.next().await?.ok()?;
            if !bytes.starts_with(b"{") {
                self.pass_to_browser(&bytes);
            } else if let Some(message) = self.read_notice(&String::from_utf8_lossy(&bytes)) {
                return Some(message);
            }
        }
    }

    fn pass_to_browser(&mut self, bytes: &Bytes) -> Option<()> {
        let space = bytes.iter().position(|&byte| byte == b' ')?;
        let number = str::from_utf8(&bytes[..space]).ok()?.parse().ok()?;
        let (_, messages) = self.browsers.get(&number)?;
        messages.send(bytes.slice(space + 1..)).ok()
    }

    fn read_notice(&mut self, json: &str) -> Option<Message> {
        let envelope: Envelope = parse_text(json).ok()?;
        let hold = envelope.hold.map(|number| Hold {
            number,
            outgoing: self.outgoing.clone(),
        });
        let Ok(notice) = parse_text(json) else {
            debug!("a notice of the client cannot be read");
            return None;
        };
        let browser = envelope.browser.map(|number| self.browser(number));
        if let Notice::BrowserExited = notice {
            self.browsers.remove(&envelope.browser?);
        }
        Some(Message {
            notice,
            browser,
            tab: envelope.tab,
            _hold: hold,
        })
    }

    /// The browser with that number. retap connects to it when it is first named.
    fn browser(&mut self, number: u32) -> Arc<ClientBrowser> {
        let outgoing = self.outgoing.clone();
        let (browser, _) = self.browsers.entry(number).or_insert_with(|| {
            let commands = sink::unfold((), move |(), command: String| {
                future::ready(outgoing.send(format!("{number} {command}")))
            });
            let (sender, mut receiver) = mpsc::unbounded_channel();
            let messages = stream::poll_fn(move |task| receiver.poll_recv(task));
            let connection = Connection::new(commands, messages);
            // A tab is attached when the client has seen it. `hooks/popups.cjs` keeps a popup waiting until then.
            connection.post(
                None,
                SetAutoAttach::to(&["page", "service_worker", "shared_worker"]),
            );
            let browser = ClientBrowser {
                connection,
                build: OnceCell::new(),
                machines: Mutex::default(),
            };
            (Arc::new(browser), sender)
        });
        Arc::clone(browser)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.outgoing.send(format!("release {}", self.number)).ok();
    }
}

impl ClientBrowser {
    /// The browser's name and version.
    pub async fn build(&self) -> retap_store::Result<String> {
        let ask = || async {
            let version = self.connection.send(None, GetVersion {}).await?;
            Ok::<_, CallError>(version.product)
        };
        Ok(self.build.get_or_try_init(ask).await?.clone())
    }
}
