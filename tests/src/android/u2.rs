//! openatx's `u2.jar`: the routes and JSON-RPC methods that retap uses, as its source has them.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::io::{self, AsyncWriteExt, BufReader, DuplexStream};

use super::uiautomator2::read_request;
use super::view::XmlDialect;
use super::{Phone, Shared};

/// What a file must hold for the simulated `app_process` to run it.
pub const JAR: &str = "a stand-in for u2.jar";
const MASK_FOCUSED: u64 = 0x02_0000;

/// Marks the server as running for as long as its stream is served.
pub struct Process(Arc<Shared>);

impl Process {
    /// The error is what the server prints as it ends.
    pub fn start(shared: &Arc<Shared>, class_path: &str) -> Result<Self, String> {
        shared.with(|phone| {
            if phone.files.get(class_path).is_none_or(|jar| jar != JAR) {
                return Err(
                    "java.lang.ClassNotFoundException: com.wetest.uia2.Main\nAborted\n".to_owned(),
                );
            }
            if phone.server_is_running || phone.u2_is_running {
                return Err(
                    "java.lang.IllegalStateException: UiAutomationService already registered!\n"
                        .into(),
                );
            }
            phone.u2_is_running = true;
            Ok(())
        })?;
        Ok(Self(Arc::clone(shared)))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.with(|phone| phone.u2_is_running = false);
    }
}

pub async fn serve(stream: DuplexStream, shared: Arc<Shared>) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let (request, body) = read_request(&mut stream).await?;
    let reply = match request.as_str() {
        "GET /ping" => "pong".to_owned(),
        "POST /jsonrpc/0" => {
            let call: Value = serde_json::from_slice(&body)?;
            let method = call["method"].as_str().unwrap_or_default();
            if method == "dumpWindowHierarchy" {
                tokio::time::sleep(shared.peek(|phone| phone.read_time)).await;
            }
            shared.with(|phone| phone.record_call(format!("u2 {method}")));
            let parameters = call["params"].as_array().cloned().unwrap_or_default();
            let reply = match shared.with(|phone| answer(phone, method, &parameters)) {
                Ok(result) => json!({"jsonrpc": "2.0", "id": call["id"], "result": result}),
                Err(class) => {
                    json!({"jsonrpc": "2.0", "id": call["id"], "error": {"code": -32001, "message": class, "data": ""}})
                }
            };
            reply.to_string()
        }
        _ => "Not Found!!!".to_owned(),
    };
    let response = format!(
        "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{reply}",
        reply.len()
    );
    stream.write_all(response.as_bytes()).await
}

fn answer(phone: &mut Phone, method: &str, parameters: &[Value]) -> Result<Value, &'static str> {
    match (method, parameters) {
        ("dumpWindowHierarchy", [Value::Bool(_), Value::Number(_), Value::Bool(only_active)]) => {
            Ok(layout(phone, *only_active).into())
        }
        ("getLastToast", []) => Ok(phone.system.toast.clone().into()),
        ("clearLastToast", []) => {
            phone.system.toast = None;
            Ok(Value::Null)
        }
        ("setText", [selector, Value::String(text)]) => {
            // A key of a selector counts only if its bit is in the mask.
            let wants_focus = selector["focused"] == true
                && selector["mask"].as_u64().unwrap_or(0) & MASK_FOCUSED != 0;
            match phone.front().and_then(|app| app.focused_field()) {
                Some(field) if wants_focus => field.clone_from(text),
                _ => return Err("androidx.test.uiautomator.UiObjectNotFoundException"),
            }
            Ok(true.into())
        }
        ("injectInputEvent", [action, x, y, _]) => {
            if action == 1 {
                let point = serde_json::from_value(json!({"x": x, "y": y}));
                phone.touch(point.or(Err("method parameters invalid"))?, false);
            }
            Ok(true.into())
        }
        _ => Err("method not found"),
    }
}

/// A frozen app gives no root, which is no error.
fn layout(phone: &mut Phone, only_active: bool) -> String {
    if phone.faults.frozen {
        return "<?xml version='1.0' encoding='UTF-8' standalone='yes' ?>\r\n<hierarchy rotation=\"0\" />".into();
    }
    if only_active {
        return phone.read().xml(XmlDialect::Dump);
    }
    let mut screen = phone.screen();
    screen.root.children.extend(phone.system.banner());
    screen.xml(XmlDialect::Dump)
}
