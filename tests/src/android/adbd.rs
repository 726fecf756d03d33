//! The device's end of adb's wire protocol. A packet is six little-endian words and a payload.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::JoinSet;

use super::{Shared, services};

const VERSION: u32 = 0x0100_0001;
const MAX_PAYLOAD: usize = 1 << 16;
const BANNER: &str = "device::ro.product.name=sim;ro.product.model=Simulated;ro.product.device=sim;features=shell_v2,cmd";

/// The first argument of an `AUTH` packet, which says what its payload is.
const AUTH_TOKEN: u32 = 1;
const AUTH_PUBLIC_KEY: u32 = 3;

type Outbox = UnboundedSender<Vec<u8>>;

/// What the host says about one stream.
enum Message {
    Data(Vec<u8>),
    Acknowledged,
}

pub async fn serve(listener: std::net::TcpListener, shared: Arc<Shared>) {
    let listener = TcpListener::from_std(listener).unwrap();
    let accepting = async {
        while let Ok((socket, _)) = listener.accept().await {
            serve_connection(socket, &shared).await.ok();
        }
    };
    tokio::select! {
        biased;
        () = shared.until(|phone| phone.faults.unplugged) => {}
        () = accepting => {}
    }
}

fn packet(command: &[u8; 4], first: u32, second: u32, payload: &[u8]) -> Vec<u8> {
    let command = u32::from_le_bytes(*command);
    let header = [command, first, second, payload.len() as u32, 0, !command];
    header
        .into_iter()
        .flat_map(u32::to_le_bytes)
        .chain(payload.iter().copied())
        .collect()
}

async fn serve_connection(socket: TcpStream, shared: &Arc<Shared>) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let (mut reader, mut writer) = socket.into_split();
    let (outbox, mut queued) = mpsc::unbounded_channel::<Vec<u8>>();
    let mut tasks = JoinSet::new();
    let mut streams: HashMap<u32, UnboundedSender<Message>> = HashMap::new();
    let mut last_id = 0;
    tasks.spawn(async move {
        while let Some(packet) = queued.recv().await {
            if writer.write_all(&packet).await.is_err() {
                break;
            }
        }
    });
    loop {
        let mut header = [0; 24];
        reader.read_exact(&mut header).await?;
        let word = |index: usize| u32::from_le_bytes(header.as_chunks().0[index]);
        let host_id = word(1);
        let own_id = word(2);
        let mut payload = vec![0; word(3) as usize];
        reader.read_exact(&mut payload).await?;

        match &header[..4] {
            // The host signs each token, and offers its public key when it runs out of signatures.
            b"CNXN" | b"AUTH" if shared.peek(|phone| phone.faults.unauthorized) => {
                let auth_type = word(1);
                if auth_type != AUTH_PUBLIC_KEY {
                    outbox.send(packet(b"AUTH", AUTH_TOKEN, 0, &[7; 20])).ok();
                }
            }
            b"CNXN" => {
                let reply = packet(b"CNXN", VERSION, MAX_PAYLOAD as u32, BANNER.as_bytes());
                outbox.send(reply).ok();
            }
            b"OPEN" => {
                let (relay_end, service_end) = tokio::io::duplex(MAX_PAYLOAD * 4);
                let name = String::from_utf8_lossy(&payload);
                let Some(service) =
                    services::open(name.trim_end_matches('\0'), service_end, shared)
                else {
                    outbox.send(packet(b"CLSE", 0, host_id, &[])).ok();
                    continue;
                };
                last_id += 1;
                let (sender, inbox) = mpsc::unbounded_channel();
                streams.insert(last_id, sender);
                outbox.send(packet(b"OKAY", last_id, host_id, &[])).ok();
                let relaying = relay(relay_end, inbox, outbox.clone(), last_id, host_id);
                // A service ends with its stream, as a process does on a hang-up.
                let serving = async { tokio::join!(service, std::future::pending::<()>()) };
                tasks.spawn(async move {
                    tokio::select! { () = relaying => {}, _ = serving => {} }
                });
            }
            b"WRTE" => {
                if let Some(stream) = streams.get(&own_id) {
                    stream.send(Message::Data(payload)).ok();
                }
            }
            b"OKAY" => {
                if let Some(stream) = streams.get(&own_id) {
                    stream.send(Message::Acknowledged).ok();
                }
            }
            b"CLSE" => {
                streams.remove(&own_id);
            }
            _ => {}
        }
    }
}

/// Each write waits for the acknowledgement of the one before.
async fn relay(
    mut service: DuplexStream,
    mut inbox: UnboundedReceiver<Message>,
    outbox: Outbox,
    own_id: u32,
    host_id: u32,
) {
    let mut buffer = vec![0; MAX_PAYLOAD];
    let mut may_write = true;
    loop {
        tokio::select! {
            message = inbox.recv() => match message {
                Some(Message::Data(data)) => {
                    service.write_all(&data).await.ok();
                    outbox.send(packet(b"OKAY", own_id, host_id, &[])).ok();
                }
                Some(Message::Acknowledged) => may_write = true,
                None => return,
            },
            read = service.read(&mut buffer), if may_write => {
                let Ok(length @ 1..) = read else {
                    outbox.send(packet(b"CLSE", own_id, host_id, &[])).ok();
                    return;
                };
                outbox.send(packet(b"WRTE", own_id, host_id, &buffer[..length])).ok();
                may_write = false;
            }
        }
    }
}
