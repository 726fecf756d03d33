//! `simulated-android READ_MS`: the simulated device for benchmarks and for trying things by hand.
//!
//! It prints the value for `ADB_SERVER_SOCKET`. For each line of input it then prints, as JSON, what the
//! device was asked since the line before. It stops with its input.

use std::time::Duration;

use retap_tests::android::{Phone, SimulatedDevice};

fn main() {
    let mut phone = Phone::default().and_server();
    let read_ms = std::env::args().nth(1).and_then(|ms| ms.parse().ok());
    phone.read_time = Duration::from_millis(read_ms.unwrap_or(0));
    let device = SimulatedDevice::start(phone);
    println!("{}", device.adb.socket());
    for _ in std::io::stdin().lines().map_while(Result::ok) {
        let calls = device.with(|phone| std::mem::take(&mut phone.calls));
        let trips = device.with(|phone| std::mem::take(&mut phone.round_trips));
        println!("{}", serde_json::json!({"calls": calls, "trips": trips}));
    }
}
