//! The routes of Appium's UiAutomator2 server that read the screen, tap and type, on the device or behind Appium.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::io::{
    self, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader,
    DuplexStream,
};
use tokio::net::TcpListener;

use super::view::XmlDialect;
use super::{Phone, Shared};

pub const PACKAGE: &str = "io.appium.uiautomator2.server";

pub async fn serve_on_device(stream: DuplexStream, shared: Arc<Shared>) {
    serve_request(stream, &shared, None).await.ok();
}

pub async fn serve_as_appium(listener: std::net::TcpListener, shared: Arc<Shared>, serial: String) {
    let listener = TcpListener::from_std(listener).unwrap();
    while let Ok((socket, _)) = listener.accept().await {
        serve_request(socket, &shared, Some(&serial)).await.ok();
    }
}

/// Returns a request's method and path, and its body.
pub(super) async fn read_request(
    stream: &mut BufReader<impl AsyncRead + Unpin>,
) -> io::Result<(String, Vec<u8>)> {
    let mut head = String::new();
    // The head ends at an empty line, which is two bytes long.
    while stream.read_line(&mut head).await? > 2 {}
    let length = head
        .to_lowercase()
        .lines()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    stream.read_exact(&mut body).await?;
    let request = head.split(" HTTP/").next().unwrap_or_default();
    Ok((request.to_owned(), body))
}

/// `appium_serial` is the device that Appium drives, or `None` when the request reaches the device directly.
async fn serve_request(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    shared: &Shared,
    appium_serial: Option<&str>,
) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let (request, body) = read_request(&mut stream).await?;
    let request = request.replace("/session/s1", "");
    shared.with(|phone| phone.record_call(request.clone()));
    if appium_serial.is_none() && !shared.peek(|phone| phone.server_is_running) {
        return Ok(());
    }
    if request == "GET /source" {
        tokio::time::sleep(shared.peek(|phone| phone.read_time)).await;
    }
    let body = serde_json::from_slice(&body).unwrap_or_default();
    let (status, value) = match shared.with(|phone| route(phone, &request, &body, appium_serial)) {
        Ok(value) => ("200 OK", value),
        Err(error) => (
            "404 Not Found",
            json!({"error": error, "message": format!("{error}: {request}"), "stacktrace": ""}),
        ),
    };
    let reply = json!({"sessionId": "s1", "value": value}).to_string();
    let length = reply.len();
    let response = format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\n\r\n{reply}");
    stream.write_all(response.as_bytes()).await
}

fn route(
    phone: &mut Phone,
    request: &str,
    body: &Value,
    appium_serial: Option<&str>,
) -> Result<Value, &'static str> {
    let capabilities = &body["capabilities"]["alwaysMatch"];
    let leaves_app_alone =
        capabilities["appium:noReset"] == true && capabilities["appium:autoLaunch"] == false;
    let has_focus = phone
        .front()
        .is_some_and(|app| app.focused_field().is_some());
    match request.trim_end() {
        "GET /status" => return Ok(json!({"ready": true})),
        "POST /session"
            if capabilities.is_object()
                && appium_serial.is_none_or(|serial| {
                    capabilities["appium:udid"] == serial && leaves_app_alone
                }) =>
        {
            return Ok(json!({"sessionId": "s1", "capabilities": body["capabilities"]}));
        }
        "GET /source" => return Ok(phone.read().xml(XmlDialect::Server).into()),
        "GET /element/active" if has_focus => {
            return Ok(json!({"ELEMENT": "e1", "element-6066-11e4-a52e-4f735466cecf": "e1"}));
        }
        "GET /element/active" => return Err("no such element"),
        "POST /appium/settings" if body["settings"]["waitForIdleTimeout"] == 0 => {}
        "POST /element/e1/value" if body["replace"] == false => {
            phone.type_text(body["text"].as_str().ok_or("invalid argument")?)
        }
        "POST /actions" => {
            let items = body["actions"][0]["actions"].as_array();
            let items = items.ok_or("invalid argument")?;
            let point = serde_json::from_value(items[0].clone()).or(Err("invalid argument"))?;
            for _ in items.iter().filter(|item| item["type"] == "pointerUp") {
                phone.touch(point, false);
            }
        }
        "DELETE" => phone.server_is_running = false,
        _ => return Err("unknown command"),
    }
    Ok(Value::Null)
}
