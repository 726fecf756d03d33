//! `open` and `tree`: Tapp's names for `look` and `look --tree`.

use retap_engine::support::Context;
use retap_replay::request::{Look, LookResult};
use retap_store::{Platform, Result};
use serde::Serialize;

use super::look;
use crate::terminal::output::{Output, Present, Terminal};

pub async fn open(args: look::Args, context: &Context, output: Output) -> Result<u8> {
    show(args.request(), context, output).await
}

pub async fn tree(args: look::Args, context: &Context, output: Output) -> Result<u8> {
    let request = Look {
        tree: true,
        ..args.request()
    };
    show(request, context, output).await
}

async fn show(request: Look, context: &Context, output: Output) -> Result<u8> {
    let result = request.run(context, None).await?;
    let LookResult::Now { look, .. } = &result else {
        return output.show(&result);
    };
    let platform = look.provenance.platform;
    output.show(&WithTappKeys {
        result: &result,
        platform,
        screen_title: &look.screen,
        url: (platform == Platform::Web).then_some(&look.location),
        settled: look.stable,
    })
}

/// The result of `look`, with the keys that programs read in the JSON of Tapp's `tree`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WithTappKeys<'a> {
    #[serde(flatten)]
    result: &'a LookResult,
    platform: Platform,
    screen_title: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<&'a String>,
    settled: bool,
}

impl Present for WithTappKeys<'_> {
    fn present(&self, out: &mut Terminal) {
        self.result.present(out);
    }

    fn exit_code(&self) -> u8 {
        self.result.exit_code()
    }
}
