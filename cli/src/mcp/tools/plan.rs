//! The `retap_plan` tool.

use std::collections::BTreeMap;

use retap_replay::script::project_config::{
    self, ActorConfig, Actors, Binding, Provisioning, Session, SetActorRequest,
};
use retap_store::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::mcp::answer::Answer;
use crate::mcp::parameters::missing;
use crate::mcp::tool::{Call, Tool};

/// List or set the project's actors: identities whose credentials come from environment variables.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    action: Verb,
    name: Option<String>,
    role: Option<String>,
    session: Option<Session>,
    provisioning: Option<Provisioning>,
    /// As in {"email": {"env": "ALICE_EMAIL"}, "password": {"env": "ALICE_PASSWORD"}}. Never the values.
    #[serde(default)]
    credential_bindings: BTreeMap<String, Binding>,
    #[serde(default)]
    replace: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Verb {
    ActorRead,
    ActorSet,
}

impl Tool for Plan {
    const NAME: &str = "plan";
    type Output = Actors;

    async fn call(self, call: &Call) -> Result<Answer<Actors>> {
        let actors = match self.action {
            Verb::ActorRead => project_config::list_actors(&call.context)?,
            Verb::ActorSet => project_config::set_actor(&call.context, self.set_request()?)?,
        };
        Ok(Answer::plain(actors))
    }
}

impl Plan {
    fn set_request(self) -> Result<SetActorRequest> {
        let name = self.name.ok_or_else(|| missing("actor_set", "`name`"))?;
        let actor = ActorConfig {
            role: self.role,
            session: self.session.unwrap_or_default(),
            provisioning: self.provisioning.unwrap_or_default(),
            credentials: self.credential_bindings,
        };
        Ok(SetActorRequest {
            name,
            actor,
            replace: self.replace,
        })
    }
}
