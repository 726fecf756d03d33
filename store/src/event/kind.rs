//! The events of a log.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Aim, Avoided, CapturedTest, ClientEvent, ComparedPictures, DeviceOpened, Explored, Exploring,
    Failure, Fallback, Finding, Fork, GateRecord, IdleSample, Input, InputTarget, Inspection,
    JourneyOpened, LaunchArguments, LinkCheck, ModelAnswer, Provenance, Signal, Step, StepResult,
    Surface, Unprompted, is_default,
};
use crate::support::{FailureCode, Hash};

/// Numbers a run's surfaces from 0, in the order they were opened.
pub type SurfaceId = u32;

/// One record of a log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    pub seq: u64,
    /// The id of the event before; all zeros in the first.
    pub prev: Hash,
    /// The time since the run began.
    pub at_ms: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub surface: Option<SurfaceId>,
    #[serde(flatten)]
    pub kind: EventKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    tag = "kind",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
pub enum EventKind {
    Started(Box<Started>),
    Surface(Box<Surface>),
    Step {
        index: usize,
        step: Box<Step>,
    },
    /// `tree` names a blob that holds a [`super::Tree`].
    Observation {
        tree: Hash,
    },
    Aim {
        element: usize,
        aim: Aim,
    },
    /// An input that is about to be sent. It is flushed first, so an intent with no outcome may
    /// have run.
    Intent {
        input: Input,
        target: Option<Box<InputTarget>>,
    },
    Outcome {
        failure: Option<Failure>,
    },
    Idle(IdleSample),
    Unprompted(Unprompted),
    Screen(Screen),
    /// A screenshot taken without waiting for the app; `screenshot` is absent if the surface gave
    /// none.
    Picture {
        screenshot: Option<Hash>,
    },
    Device(Box<DeviceOpened>),
    LaunchArguments(LaunchArguments),
    Journey(Box<JourneyOpened>),
    Fallback(Fallback),
    /// A change to a generation. It holds TapHound's documents, so its type is defined beside theirs, in `replay`.
    Generation {
        change: serde_json::Value,
    },
    ModelAnswer(ModelAnswer),
    /// A value that a step read from outside the tree. It is absent if there was none.
    Reading {
        value: Option<String>,
    },
    /// A step gave a variable its value.
    Variable {
        name: String,
        value: String,
    },
    ComparedPictures(ComparedPictures),
    Exploring(Exploring),
    Avoided(Avoided),
    Inspection(Inspection),
    Link(LinkCheck),
    Explored(Explored),
    Client(ClientEvent),
    /// The test that a captured run is an attempt at.
    Test(Box<CapturedTest>),
    Result(StepResult),
    /// The run's findings, which an audit derives again. `rules` is the version of the checks.
    Findings {
        rules: u32,
        findings: Vec<Finding>,
    },
    /// The code of the error that is about to end the run.
    Aborted {
        code: FailureCode,
    },
    Gate(Box<GateRecord>),
    Fork(Box<Fork>),
    Ended(Ended),
    #[serde(untagged)]
    Signal(Signal),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Started {
    pub format: u32,
    pub run_id: String,
    pub provenance: Provenance,
}

/// A settled observation that differs from the one before it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Screen {
    /// The screen's number, from 1, across all of the run's surfaces.
    pub index: usize,
    pub name: String,
    pub location: String,
    pub tree: Hash,
    /// A lossless PNG; absent if the surface would not give one.
    pub screenshot: Option<Hash>,
    /// The time of its keyframe in the surface's video, which shares the log's clock.
    pub video_ms: Option<u64>,
    /// False if the wait for idle ran out.
    pub stable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// Ran to its end, and no step failed that had to pass.
    Completed,
    Failed,
    /// Stopped by an error outside the app, such as a lost browser.
    Error,
    Interrupted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ended {
    pub outcome: Ending,
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: Option<String>,
    pub videos: Vec<Video>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Video {
    pub surface: SurfaceId,
    pub hash: Hash,
}

impl EventKind {
    /// The blobs that the event names.
    pub fn blobs(&self) -> Vec<Hash> {
        match self {
            Self::Observation { tree } => vec![*tree],
            Self::Screen(screen) => match screen.screenshot {
                Some(screenshot) => vec![screen.tree, screenshot],
                None => vec![screen.tree],
            },
            Self::Picture { screenshot } | Self::Fallback(Fallback { screenshot, .. }) => {
                Vec::from_iter(*screenshot)
            }
            Self::ComparedPictures(pictures) => pictures
                .baseline
                .into_iter()
                .chain([pictures.actual])
                .collect(),
            _ => Vec::from_iter(self.network_body()),
        }
    }

    /// The same as [`Self::network_body`], to replace it.
    pub(crate) fn network_body_mut(&mut self) -> Option<&mut Hash> {
        match self {
            Self::Signal(Signal::Request(request)) => request.body.as_mut(),
            Self::Signal(Signal::Response(response)) => response.body.as_mut(),
            Self::Signal(Signal::Message(message)) => message.body.as_mut(),
            Self::Signal(Signal::Upload(upload)) => upload.body.as_mut(),
            Self::Signal(Signal::DownloadEnded(file)) => file.body.as_mut(),
            _ => None,
        }
    }

    /// The blob that holds what went over the network, if any.
    pub fn network_body(&self) -> Option<Hash> {
        match self {
            Self::Signal(Signal::Request(request)) => request.body,
            Self::Signal(Signal::Response(response)) => response.body,
            Self::Signal(Signal::Message(message)) => message.body,
            Self::Signal(Signal::Upload(upload)) => upload.body,
            Self::Signal(Signal::DownloadEnded(file)) => file.body,
            Self::Fork(fork) => Some(fork.recording),
            _ => None,
        }
    }
}
