//! Arguments that say which app is meant, and on which simulator.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use retap_engine::platform::LaunchOptions;
use retap_engine::platform::ios::IosOptions;
use retap_engine::target::apps::Selection;
use retap_store::Platform;

use crate::terminal::selector;

#[derive(Args, Clone, Default)]
pub struct ChoiceArgs {
    /// Which of the project's apps: its id, name or path [default: the one chosen with `retap init`]
    #[arg(long = "target", value_name = "APP")]
    chosen_app: Option<String>,
    /// The app's platform, where the project has several or an app id could be either's
    #[arg(long, value_parser = platform_parser())]
    platform: Option<Platform>,
    /// The iOS simulator [default: the one that is booted]
    #[arg(long, env = "RETAP_SIMULATOR", value_name = "NAME|UDID")]
    simulator: Option<String>,
}

impl ChoiceArgs {
    pub fn launch_options(&self) -> LaunchOptions {
        let selection = Selection {
            target: self.chosen_app.clone(),
            platform: self.platform,
            ignore_default: false,
            chooser: selector::chooser(),
        };
        LaunchOptions {
            selection,
            ios: IosOptions {
                simulator: self.simulator.clone(),
                wda_url: None,
            },
            ..LaunchOptions::default()
        }
    }
}

#[derive(Args, Clone, Default)]
pub struct AppArgs {
    #[command(flatten)]
    choice: ChoiceArgs,
    /// An installed Android app, in place of the project's
    #[arg(long, value_name = "ID", conflicts_with = "bundle_id")]
    app_id: Option<String>,
    /// An APK to install, in place of the project's app
    #[arg(long, value_name = "FILE", conflicts_with = "bundle_id")]
    apk: Option<String>,
    /// An installed iOS app, in place of the project's
    #[arg(long, value_name = "ID")]
    bundle_id: Option<String>,
    /// Use this running WebDriverAgent in place of retap's own
    #[arg(long, env = "RETAP_WDA_URL", value_name = "URL")]
    wda_url: Option<String>,
}

impl AppArgs {
    pub fn launch_options(&self) -> LaunchOptions {
        let mut options = self.choice.launch_options();
        if let Some(bundle_id) = &self.bundle_id {
            options.app = Some(bundle_id.clone());
            options.selection.platform = Some(Platform::Ios);
        } else if let Some(android_app) = self.apk.as_ref().or(self.app_id.as_ref()) {
            options.app = Some(android_app.clone());
            options.selection.platform = Some(Platform::Android);
        }
        options.ios.wda_url = self.wda_url.clone();
        options
    }
}

pub fn platform_parser() -> impl TypedValueParser<Value = Platform> {
    PossibleValuesParser::new(Platform::ALL.map(Platform::name))
        .try_map(|name| serde_json::from_value::<Platform>(name.into()))
}
