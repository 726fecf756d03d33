//! Every code that an error or a failed step can have.
//!
//! The codes are part of retap's JSON and of stored runs, so their spelling never changes. The
//! manual's list of codes is generated from this file.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A code's entry in the manual.
#[derive(Clone, Copy, Debug)]
pub struct CodeDescription {
    pub topic: &'static str,
    pub code: &'static str,
    pub meaning: &'static str,
}

/// Declares the enum, its spellings and its descriptions from one table.
macro_rules! failure_codes {
    ($($topic:literal { $($(#[doc = $meaning:literal])+ $name:ident = $code:literal,)+ })+) => {
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub enum FailureCode {
            $($($(#[doc = $meaning])+ $name,)+)+
            /// A code in a run that another version of retap recorded.
            Unknown(Box<str>),
        }

        impl FailureCode {
            pub const DESCRIPTIONS: &[CodeDescription] = &[$($(CodeDescription {
                topic: $topic,
                code: $code,
                meaning: concat!($($meaning),+).trim_ascii(),
            },)+)+];

            pub fn as_str(&self) -> &str {
                match self {
                    $($(Self::$name => $code,)+)+
                    Self::Unknown(code) => code,
                }
            }

            pub fn from_spelling(code: &str) -> Self {
                match code {
                    $($($code => Self::$name,)+)+
                    _ => Self::Unknown(code.into()),
                }
            }
        }
    };
}

failure_codes! {
    "Steps" {
        /// No element matched the target in time.
        NotFound = "not_found",
        /// Several different controls matched the target equally well. The message lists a selector
        /// for each.
        Ambiguous = "ambiguous",
        /// The target matched only part of the name of a destructive control.
        PartialMatch = "partial_match",
        /// The element is disabled, covered or outside the screen.
        NotHittable = "not_hittable",
        /// The app or the device refused the input, or a field did not keep the typed value.
        ActionFailed = "action_failed",
        /// An assertion did not hold in time.
        AssertionFailed = "assertion_failed",
        /// A captured test failed by a check that only its own framework can make.
        TestFailed = "test_failed",
        /// The sign-in was rejected, or there was no sign-in form.
        AuthFailed = "auth_failed",
        /// A `request` step got no answer, or not the expected one.
        RequestFailed = "request_failed",
        /// A `shell` step's command failed or did not end in time.
        CommandFailed = "command_failed",
        /// A step uses a variable, but the step that sets it was skipped or failed.
        VariableMissing = "variable_missing",
        /// An `assert_screenshot` step has no accepted picture yet.
        BaselineMissing = "baseline_missing",
        /// The app or its tab crashed or stopped responding.
        Crashed = "crashed",
        /// The screen was still changing when a step that needs an idle screen timed out.
        NotIdle = "not_idle",
        /// Scrolling did not bring the target into view.
        ScrolledInVain = "scrolled_in_vain",
        /// The element at a Journey's index is not the one that was recorded.
        EvidenceDiffers = "evidence_differs",
        /// The device's screen could not be read.
        SnapshotFailed = "snapshot_failed",
        /// The device described its screen in a form that is not valid.
        SnapshotInvalid = "snapshot_invalid",
        /// The model judged the claim of `assert_ai` to be false.
        ModelDisagreed = "model_disagreed",
        /// The model of `assert_ai` did not answer.
        ModelUnavailable = "model_unavailable",
        /// No model is configured, so `assert_ai` was skipped.
        ModelUnconfigured = "model_unconfigured",
        /// A replay did something other than its recording did.
        Diverged = "diverged",
        /// The command's time limit ended the step.
        OutOfTime = "out_of_time",
        /// The element that a session's reference named is gone.
        StaleRef = "stale_ref",
        /// The run was interrupted before its steps were done.
        RunInterrupted = "interrupted",
        /// An error ended the run before its steps were done.
        RunError = "error",
        /// The step has not ended, because the run is still being recorded.
        Unfinished = "unfinished",
        /// `verify --audit` derived another result than the log holds.
        AuditMismatch = "audit_mismatch",
    }
    "Any command" {
        /// An argument or a configuration file is not valid.
        ConfigInvalid = "CONFIG_INVALID",
        /// A file is missing, too large or not text.
        FileUnreadable = "FILE_UNREADABLE",
        /// A file or folder could not be read or written.
        IoFailed = "IO_FAILED",
        /// The result could not be written to stdout.
        OutputFailed = "OUTPUT_FAILED",
        /// An output flag names a script or a project file.
        OutputWouldOverwrite = "OUTPUT_WOULD_OVERWRITE",
        /// There is no home folder or data directory.
        NoHome = "NO_HOME",
        /// `--project` names no folder.
        ProjectNotFound = "PROJECT_NOT_FOUND",
        /// Ctrl-C or an MCP client cancelled the command.
        Interrupted = "INTERRUPTED",
        /// A fault in retap.
        Internal = "INTERNAL",
    }
    "Scripts and credentials" {
        /// A script has a mistake. The message gives its line.
        ScriptInvalid = "SCRIPT_INVALID",
        /// A path or a glob matches no script.
        ScriptNotFound = "SCRIPT_NOT_FOUND",
        /// A `css` selector is not valid CSS.
        SelectorInvalid = "SELECTOR_INVALID",
        /// A Task was called without a required input.
        InputMissing = "INPUT_MISSING",
        /// An environment variable that a script or an actor needs is not set.
        VariableUnset = "VARIABLE_UNSET",
        /// A secret that the steps use was not given.
        SecretRequired = "SECRET_REQUIRED",
        /// A session was asked to sign in without credentials.
        CredentialsMissing = "CREDENTIALS_MISSING",
        /// The project or the run has no actor of that name.
        ActorUnknown = "ACTOR_UNKNOWN",
        /// The project already has an actor of that name.
        ActorExists = "ACTOR_EXISTS",
        /// The file that a Flow would be saved to exists.
        FlowExists = "FLOW_EXISTS",
        /// A step cannot be written as a step of a Flow.
        StepUnwritable = "STEP_UNWRITABLE",
    }
    "Finding and starting an app" {
        /// The target is not a valid URL, app id, APK or `.app`.
        TargetInvalid = "TARGET_INVALID",
        /// No app was found in the project.
        TargetNotFound = "TARGET_NOT_FOUND",
        /// Neither the script nor the command says where the app is.
        TargetRequired = "TARGET_REQUIRED",
        /// There are several apps or simulators to choose from. The error lists them.
        TargetSelectionRequired = "TARGET_SELECTION_REQUIRED",
        /// The app's URL does not answer.
        TargetUnreachable = "TARGET_UNREACHABLE",
        /// The project has too many folders to search for apps.
        ProjectTooLarge = "PROJECT_TOO_LARGE",
        /// The app's build failed.
        BuildFailed = "BUILD_FAILED",
        /// The app's development server exited or never listened.
        ServerFailed = "SERVER_FAILED",
        /// A port that is needed is in use.
        PortBusy = "PORT_BUSY",
        /// A session could not open its app.
        LaunchFailed = "LAUNCH_FAILED",
        /// A program that is needed is not installed.
        EnvironmentMissingTool = "ENVIRONMENT_MISSING_TOOL",
        /// A helper could not be downloaded, or is not the pinned file.
        DownloadFailed = "DOWNLOAD_FAILED",
    }
    "Browsers" {
        /// No Chromium or Chrome was found.
        BrowserNotFound = "BROWSER_NOT_FOUND",
        /// The browser did not start.
        BrowserFailed = "BROWSER_FAILED",
        /// The browser exited or closed its connection.
        BrowserLost = "BROWSER_LOST",
        /// The browser refused a DevTools command.
        BrowserRefused = "BROWSER_REFUSED",
        /// No browser answers at the `--cdp` address.
        BrowserUnreachable = "BROWSER_UNREACHABLE",
        /// `--cdp` is not a URL.
        CdpInvalid = "CDP_INVALID",
        /// The page stopped responding.
        PageHung = "PAGE_HUNG",
        /// The tab's process crashed.
        TabCrashed = "TAB_CRASHED",
    }
    "Devices" {
        /// The device is missing, offline, unauthorised or one of several.
        DeviceUnavailable = "DEVICE_UNAVAILABLE",
        /// Another retap or another actor is driving the device.
        DeviceBusy = "DEVICE_BUSY",
        /// This machine cannot run iOS simulators.
        PlatformUnavailable = "PLATFORM_UNAVAILABLE",
        /// The app is not installed on the device.
        AppNotInstalled = "APP_NOT_INSTALLED",
        /// An APK or a package's dependencies could not be installed.
        InstallFailed = "INSTALL_FAILED",
        /// The app could not be installed on the simulator.
        AppInstallFailed = "APP_INSTALL_FAILED",
        /// The app did not come to the front.
        AppLaunchFailed = "APP_LAUNCH_FAILED",
        /// The app's process died.
        AppCrashed = "APP_CRASHED",
        /// The chosen way of reading an Android screen does not work on this device.
        UiBackendUnavailable = "UI_BACKEND_UNAVAILABLE",
        /// The Android screen could not be read.
        UiSnapshotFailed = "UI_SNAPSHOT_FAILED",
        /// The Android device gave a layout that is not valid.
        UiSnapshotInvalid = "UI_SNAPSHOT_INVALID",
        /// The output of `simctl` could not be read.
        SimctlFailed = "SIMCTL_FAILED",
        /// `xcodebuild` or `simctl` failed.
        XcodeToolFailed = "XCODE_TOOL_FAILED",
        /// WebDriverAgent has not been built.
        WdaNotInstalled = "WDA_NOT_INSTALLED",
        /// WebDriverAgent could not be fetched or built.
        WdaInstallFailed = "WDA_INSTALL_FAILED",
        /// WebDriverAgent did not start.
        WdaStartFailed = "WDA_START_FAILED",
        /// WebDriverAgent stopped answering.
        WdaLost = "WDA_LOST",
        /// WebDriverAgent refused a command.
        WdaRefused = "WDA_REFUSED",
    }
    "Runs and bundles" {
        /// No run has that id or path.
        RunNotFound = "RUN_NOT_FOUND",
        /// Several runs have an id with that prefix.
        RunAmbiguous = "RUN_AMBIGUOUS",
        /// Another process is recording the run.
        RunBusy = "RUN_BUSY",
        /// The run ended before it opened an app.
        RunEmpty = "RUN_EMPTY",
        /// The project has a different run with the imported run's id.
        RunExists = "RUN_EXISTS",
        /// An imported run has an id that retap would not give.
        RunIdInvalid = "RUN_ID_INVALID",
        /// The run has not ended.
        RunNotSealed = "RUN_NOT_SEALED",
        /// Someone else's run would reach an origin or a file that you did not name.
        RunUntrusted = "RUN_UNTRUSTED",
        /// An event or a blob is too large or too deeply nested for a run.
        RecordingLimit = "RECORDING_LIMIT",
        /// The bundle is cut short, or does not match its hashes.
        BundleDamaged = "BUNDLE_DAMAGED",
        /// A newer retap wrote the bundle.
        BundleTooNew = "BUNDLE_TOO_NEW",
        /// The bundle's head is not the one given with `--head`.
        HeadMismatch = "HEAD_MISMATCH",
        /// The bundle was exported without its network bodies.
        BodyWithheld = "BODY_WITHHELD",
        /// `--body` names no event that has a recorded body.
        BodyNotFound = "BODY_NOT_FOUND",
        /// An uploaded file was too large to be kept in the run.
        UploadNotRecorded = "UPLOAD_NOT_RECORDED",
        /// The run is of a native app, or is itself an offline replay.
        OfflineUnsupported = "OFFLINE_UNSUPPORTED",
        /// The `--frontend` address does not answer.
        FrontendUnreachable = "FRONTEND_UNREACHABLE",
        /// The run has no step with that number.
        StepNotFound = "STEP_NOT_FOUND",
        /// `--at` names no screen, step or time of the run.
        MomentNotFound = "MOMENT_NOT_FOUND",
        /// The screen has no screenshot.
        ScreenshotAbsent = "SCREENSHOT_ABSENT",
        /// The video does not cover that moment.
        VideoAbsent = "VIDEO_ABSENT",
        /// `retap-video` is missing or cannot run.
        VideoOff = "VIDEO_OFF",
    }
    "Exploring and shrinking" {
        /// `--goal` has no words.
        GoalInvalid = "GOAL_INVALID",
        /// `ui-map.json` is not valid.
        MapInvalid = "MAP_INVALID",
        /// No run has reached the screen that a draft Flow should reach.
        RouteNotObserved = "ROUTE_NOT_OBSERVED",
        /// The run has no finding with that id.
        FindingNotFound = "FINDING_NOT_FOUND",
        /// Several findings match.
        FindingAmbiguous = "FINDING_AMBIGUOUS",
        /// The run has no finding and no failed step.
        NothingToShrink = "NOTHING_TO_SHRINK",
        /// Replaying the run did not show the failure again.
        NotReproduced = "NOT_REPRODUCED",
        /// The run has several actors, and a Flow has one.
        RunUnshrinkable = "RUN_UNSHRINKABLE",
    }
    "Sessions" {
        /// No session is live.
        SessionNotStarted = "SESSION_NOT_STARTED",
        /// A session is already live, or belongs to another client.
        SessionActive = "SESSION_ACTIVE",
        /// The session's process stopped answering.
        SessionLost = "SESSION_LOST",
        /// Another version of retap started the session.
        SessionIncompatible = "SESSION_INCOMPATIBLE",
    }
    "The gate" {
        /// The file is not a baseline.
        BaselineInvalid = "BASELINE_INVALID",
        /// The baseline is of another app or platform.
        BaselineMismatch = "BASELINE_MISMATCH",
        /// There is already a baseline.
        BaselineExists = "BASELINE_EXISTS",
        /// Too little of the app was explored to make a baseline.
        BaselineInconclusive = "BASELINE_INCONCLUSIVE",
        /// Git cannot list the changes of that range.
        RevisionUnknown = "REVISION_UNKNOWN",
        /// None of the files given to `ci merge` is a shard.
        ShardsNotFound = "SHARDS_NOT_FOUND",
        /// The shards come from different CI runs.
        ShardsDisagree = "SHARDS_DISAGREE",
        /// There is already a workflow file.
        WorkflowExists = "WORKFLOW_EXISTS",
    }
    "Set-up and feedback" {
        /// No agent was chosen to install skills for.
        NoAgentsSelected = "NO_AGENTS_SELECTED",
        /// The feedback has no title.
        FeedbackInvalid = "FEEDBACK_INVALID",
        /// No repository is configured for feedback.
        FeedbackRepositoryMissing = "FEEDBACK_REPOSITORY_MISSING",
        /// `gh` could not post the feedback.
        FeedbackNotPosted = "FEEDBACK_NOT_POSTED",
    }
    "Journeys" {
        /// The device refused a Journey's action.
        JourneyActionFailed = "ACTION_FAILED",
        /// No element matches a step's locator.
        LocatorNotFound = "LOCATOR_NOT_FOUND",
        /// Several elements match a step's locator.
        LocatorAmbiguous = "LOCATOR_AMBIGUOUS",
        /// Scrolling did not bring the target into view.
        ScrollTargetNotFound = "SCROLL_TARGET_NOT_FOUND",
        /// The layout did not stop changing.
        IdleTimeout = "IDLE_TIMEOUT",
        /// Another activity was in front before the step.
        ActivityBeforeMismatch = "ACTIVITY_BEFORE_MISMATCH",
        /// Another activity was in front after the step.
        ActivityAfterMismatch = "ACTIVITY_AFTER_MISMATCH",
        /// The expected activity did not come to the front.
        ExpectActivityFailed = "EXPECT_ACTIVITY_FAILED",
        /// The expected element did not appear.
        ExpectElementFailed = "EXPECT_ELEMENT_FAILED",
        /// The expected line was not logged.
        ExpectLogcatFailed = "EXPECT_LOGCAT_FAILED",
        /// A bridge's trigger did not open another app.
        BridgeNoEscape = "BRIDGE_NO_ESCAPE",
        /// The app did not come back after a bridge.
        BridgeNotReturned = "BRIDGE_NOT_RETURNED",
        /// A bridge opened another app than the one it names.
        ExternalPackageMismatch = "EXTERNAL_PACKAGE_MISMATCH",
        /// The other app shows another activity than the one expected.
        ExternalActivityMismatch = "EXTERNAL_ACTIVITY_MISMATCH",
        /// A step inside the other app failed.
        ExternalStepFailed = "EXTERNAL_STEP_FAILED",
        /// The app that a bridge opened is not one known for its scenario.
        ScenarioPackageMismatch = "SCENARIO_PACKAGE_MISMATCH",
        /// A step needs a person, and the input is not a terminal.
        ManualStepRequired = "MANUAL_STEP_REQUIRED",
        /// The final screenshot or the logcat could not be collected.
        CollectionFailed = "COLLECTION_FAILED",
        /// The Journey's run ended early, for a cause that has no code of TapHound's.
        InternalError = "INTERNAL_ERROR",
    }
    "Project contexts" {
        /// The project context is not valid.
        ContextInvalid = "CONTEXT_INVALID",
        /// The project's sources have changed since the context was written.
        ContextStale = "CONTEXT_STALE",
        /// The context and the configuration name different apps.
        ContextIdentityMismatch = "CONTEXT_IDENTITY_MISMATCH",
        /// The context has no module with that id.
        ContextModuleNotFound = "CONTEXT_MODULE_NOT_FOUND",
        /// A module's analysis is not complete.
        ContextModuleIncomplete = "CONTEXT_MODULE_INCOMPLETE",
        /// The refreshed context could not be written.
        ContextWriteFailed = "CONTEXT_WRITE_FAILED",
        /// A module has gained or lost source files.
        ModuleInventoryChanged = "MODULE_INVENTORY_CHANGED",
        /// A source file that the context cites is gone.
        EvidenceNotFound = "EVIDENCE_NOT_FOUND",
        /// A cited path is not a regular file.
        EvidenceNotFile = "EVIDENCE_NOT_FILE",
        /// A cited path leads out of the project.
        EvidencePathEscape = "EVIDENCE_PATH_ESCAPE",
        /// A cited file looks like a file of secrets.
        EvidenceSecretPath = "EVIDENCE_SECRET_PATH",
        /// A cited file is over the size limit.
        EvidenceTooLarge = "EVIDENCE_TOO_LARGE",
        /// A cited file cannot be read.
        EvidenceUnreadable = "EVIDENCE_UNREADABLE",
        /// A cited file was replaced while it was being read.
        EvidenceChangedIdentity = "EVIDENCE_CHANGED_IDENTITY",
        /// A cited file does not match its hash.
        EvidenceHashMismatch = "EVIDENCE_HASH_MISMATCH",
        /// A cited file has changed in more than its layout and comments.
        EvidenceSemanticChanged = "EVIDENCE_SEMANTIC_CHANGED",
        /// A cited file could not be checked during a refresh.
        EvidenceUnresolved = "EVIDENCE_UNRESOLVED",
    }
    "Journey Flows and cameras" {
        /// A Journey's Flow is not valid.
        FlowInvalid = "FLOW_INVALID",
        /// An included Flow does not exist.
        FlowNotFound = "FLOW_NOT_FOUND",
        /// Flows include each other.
        FlowCycle = "FLOW_CYCLE",
        /// A Flow would be performed twice.
        FlowDuplicate = "FLOW_DUPLICATE",
        /// The base Flow of a generation failed.
        FlowReplayFailed = "FLOW_REPLAY_FAILED",
        /// A Journey Source is not valid.
        SourceInvalid = "SOURCE_INVALID",
        /// One Flow ends on another activity than the next begins on.
        ActivityBoundaryMismatch = "ACTIVITY_BOUNDARY_MISMATCH",
        /// The External Flow does not exist, or is not bound to the generation.
        ExternalFlowNotFound = "EXTERNAL_FLOW_NOT_FOUND",
        /// The External Flow has changed since the generation began.
        ExternalFlowStale = "EXTERNAL_FLOW_STALE",
        /// `align` found no device to use.
        AlignDeviceUnavailable = "ALIGN_DEVICE_UNAVAILABLE",
        /// No app on the device takes photos.
        AlignCameraIntentFailed = "ALIGN_CAMERA_INTENT_FAILED",
        /// No single camera app came to the front.
        AlignCameraNotLaunched = "ALIGN_CAMERA_NOT_LAUNCHED",
        /// The camera shows no shutter button.
        AlignShutterNotFound = "ALIGN_SHUTTER_NOT_FOUND",
        /// Several buttons could be the shutter.
        AlignShutterAmbiguous = "ALIGN_SHUTTER_AMBIGUOUS",
        /// The shutter button has no resource id.
        AlignShutterNoResourceId = "ALIGN_SHUTTER_NO_RESOURCE_ID",
        /// The camera shows no button that accepts the photo.
        AlignConfirmNotFound = "ALIGN_CONFIRM_NOT_FOUND",
        /// Several buttons could accept the photo.
        AlignConfirmAmbiguous = "ALIGN_CONFIRM_AMBIGUOUS",
        /// The button that accepts the photo has no resource id.
        AlignConfirmNoResourceId = "ALIGN_CONFIRM_NO_RESOURCE_ID",
        /// The camera's External Flow exists.
        AlignFlowExists = "ALIGN_FLOW_EXISTS",
        /// The user declined to write the camera's Flow.
        Cancelled = "CANCELLED",
    }
    "Journey generation" {
        /// The project has no generation with that id.
        SessionNotFound = "SESSION_NOT_FOUND",
        /// The generation's log cannot be read.
        SessionInvalid = "SESSION_INVALID",
        /// Another command is using the generation.
        LockTimeout = "LOCK_TIMEOUT",
        /// The generation has been finalized or abandoned.
        GenerationClosed = "GENERATION_CLOSED",
        /// The screen has changed since the step was proposed.
        SnapshotStale = "SNAPSHOT_STALE",
        /// Another app is in front.
        PackageEscape = "PACKAGE_ESCAPE",
        /// A popup that the layout lacks may cover the target.
        WindowHierarchyIncomplete = "WINDOW_HIERARCHY_INCOMPLETE",
        /// The proposed target does not support the action.
        ActionUnsupported = "ACTION_UNSUPPORTED",
        /// The context's policy forbids the action.
        ActionForbidden = "ACTION_FORBIDDEN",
        /// A risky step awaits approval.
        RiskConfirmationRequired = "RISK_CONFIRMATION_REQUIRED",
        /// A step did not finish, and may have acted on the app.
        RecoveryRequired = "RECOVERY_REQUIRED",
        /// The user declined a risky step.
        Declined = "DECLINED",
        /// The generation has nothing to recover from.
        RecoveryUnavailable = "RECOVERY_UNAVAILABLE",
        /// The generation is being finalized.
        FinalizationInProgress = "FINALIZATION_IN_PROGRESS",
        /// The generated Journey failed its replay.
        VerificationFailed = "VERIFICATION_FAILED",
        /// The generation's bundle could not be published.
        PublicationFailed = "PUBLICATION_FAILED",
        /// The generated Journey could not be written to its output path.
        ExportFailed = "EXPORT_FAILED",
    }
}

impl fmt::Display for FailureCode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

impl Serialize for FailureCode {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for FailureCode {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spelling = String::deserialize(deserializer)?;
        Ok(Self::from_spelling(&spelling))
    }
}

// A plain string, because a list of every code would swell each MCP tool's schema.
impl JsonSchema for FailureCode {
    fn schema_name() -> Cow<'static, str> {
        String::schema_name()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use super::FailureCode;

    #[test]
    fn a_code_of_another_version_keeps_its_spelling() {
        let code: FailureCode = serde_json::from_str(r#""tilted""#).unwrap();
        assert_eq!(code, FailureCode::Unknown("tilted".into()));
        assert_eq!(serde_json::to_string(&code).unwrap(), r#""tilted""#);
    }

    #[test]
    fn codes_that_differ_in_case_are_different_codes() {
        let of_a_step = FailureCode::from_spelling("action_failed");
        let of_a_journey = FailureCode::from_spelling("ACTION_FAILED");
        assert_eq!(of_a_step, FailureCode::ActionFailed);
        assert_eq!(of_a_journey, FailureCode::JourneyActionFailed);
    }
}
