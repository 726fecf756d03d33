//! What the binary does before any command runs.

use std::process::Command;

#[test]
fn a_usage_error_is_one_json_value_with_exit_code_2() {
    let output = Command::new(env!("CARGO_BIN_EXE_retap"))
        .args(["log", "--no-such-flag", "--json"])
        .output()
        .unwrap();
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert_eq!(report["status"], "error");
    assert!(
        report["failure"]["message"]
            .as_str()
            .unwrap()
            .contains("--no-such-flag")
    );
}
