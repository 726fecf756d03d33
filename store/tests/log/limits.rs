//! Whatever is recorded can be read.

use retap_store::{Ending, EventKind, FailureCode, IdleSample, Purpose, Run, Signal};
use serde_json::{Value, json};

use crate::fixtures::{Home, console, response};

#[test]
fn what_a_reader_would_refuse_is_not_written_and_the_run_goes_on() {
    let home = Home::new();
    let recorder = home.record(Purpose::Script);
    let huge = "x".repeat(16 << 20);
    let idle = EventKind::Idle(IdleSample {
        busy: vec![huge.clone()],
        fingerprint: None,
    });
    assert_eq!(
        recorder.append(None, idle).unwrap_err().code,
        FailureCode::RecordingLimit
    );
    assert_eq!(
        recorder
            .put_image(&vec![0; (128 << 20) + 1])
            .unwrap_err()
            .code,
        FailureCode::RecordingLimit
    );
    recorder.append(None, console(&huge)).unwrap();
    let nested = |depth| EventKind::Generation {
        change: (0..depth).fold(Value::Null, |inner, _| json!([inner])),
    };
    let kept = (120..135)
        .filter(|&depth| recorder.append(None, nested(depth)).is_ok())
        .count();
    assert!((1..15).contains(&kept));

    let sealed = recorder.seal(Ending::Completed, None).unwrap();
    let run = Run::open(sealed.path().unwrap()).unwrap();
    assert_eq!(run.events().len(), kept + 3);
    assert_eq!(
        run.events()[1].kind,
        EventKind::Signal(Signal::Dropped {
            what: "a signal that is larger than 16 MiB".into()
        })
    );
}

#[test]
fn a_run_whose_bodies_shrink_a_thousandfold_is_not_taken_for_a_bomb() {
    let home = Home::new();
    let recorder = home.record(Purpose::Script);
    for number in 0..17 {
        recorder
            .append(
                None,
                response(number, &recorder, &vec![number as u8; 16 << 20]),
            )
            .unwrap();
    }
    let sealed = recorder.seal(Ending::Completed, None).unwrap();
    assert!(sealed.path().unwrap().metadata().unwrap().len() < 32 << 20);
}
