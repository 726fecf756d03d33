//! What a `package.json` says about installing and serving its app.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::compiled;
use retap_store::{Error, FailureCode, Result, files};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::HOST;

const MAX_BYTES: u64 = 4 << 20;
const SERVE_SCRIPTS: [&str; 4] = ["dev", "start", "serve", "preview"];
const WEB_LIBRARIES: [&str; 10] = [
    "react",
    "react-dom",
    "vue",
    "svelte",
    "next",
    "nuxt",
    "astro",
    "vite",
    "@angular/core",
    "@remix-run/react",
];
const LOCKFILES: [(&str, &str); 6] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
    ("package-lock.json", "npm"),
    ("npm-shrinkwrap.json", "npm"),
];

/// A dev server that takes `--port`. Any other is told its address by `PORT` and `HOST` alone.
struct Framework {
    /// The words that start it.
    command: &'static str,
    port: u16,
    /// The last of them takes the host.
    flags: &'static [&'static str],
}

const FRAMEWORKS: [Framework; 11] = [
    Framework {
        command: "vite",
        port: 5173,
        flags: &["--strictPort", "--host"],
    },
    Framework {
        command: "remix vite:dev",
        port: 5173,
        flags: &["--strictPort", "--host"],
    },
    Framework {
        command: "react-router dev",
        port: 5173,
        flags: &["--strictPort", "--host"],
    },
    Framework {
        command: "next",
        port: 3000,
        flags: &["--hostname"],
    },
    Framework {
        command: "nuxt dev",
        port: 3000,
        flags: &["--host"],
    },
    Framework {
        command: "nuxi dev",
        port: 3000,
        flags: &["--host"],
    },
    Framework {
        command: "astro",
        port: 4321,
        flags: &["--host"],
    },
    Framework {
        command: "ng serve",
        port: 4200,
        flags: &["--host"],
    },
    Framework {
        command: "vue-cli-service serve",
        port: 8080,
        flags: &["--host"],
    },
    Framework {
        command: "webpack serve",
        port: 8080,
        flags: &["--host"],
    },
    Framework {
        command: "parcel",
        port: 1234,
        flags: &["--host"],
    },
];

static PORT_IN_SCRIPT: LazyLock<Regex> =
    LazyLock::new(|| compiled(r"(?:^|\s)(?:--port[ =]|-p |PORT=)(\d+)\b"));
static PORT_IN_CONFIG: LazyLock<Regex> =
    LazyLock::new(|| compiled(r"\bserver\s*:\s*\{[^{}]*?\bport\s*:\s*(\d+)"));

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(in crate::target::apps) struct Package {
    #[serde(skip)]
    folder: PathBuf,
    pub name: Option<String>,
    package_manager: Option<String>,
    scripts: BTreeMap<String, ScriptText>,
    dependencies: BTreeMap<String, IgnoredAny>,
    dev_dependencies: BTreeMap<String, IgnoredAny>,
}

/// People keep comments among their scripts, as lists of strings.
#[derive(Deserialize)]
#[serde(untagged)]
enum ScriptText {
    Command(String),
    Other(IgnoredAny),
}

/// The script that serves the app.
pub(super) struct ServeScript {
    pub name: &'static str,
    /// The port that the script or the framework's configuration names.
    pub declared_port: Option<u16>,
    framework: Option<&'static Framework>,
}

impl ServeScript {
    /// `None` unless the script can be told to use another.
    pub fn default_port(&self) -> Option<u16> {
        self.framework.map(|framework| framework.port)
    }

    pub fn flags(&self, port: u16) -> Vec<String> {
        let port = port.to_string();
        let flags = self
            .framework
            .map(|framework| [framework.flags, &[HOST, "--port", &port]].concat());
        flags.into_iter().flatten().map(Into::into).collect()
    }
}

impl Package {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join("package.json");
        let package: Self =
            serde_json::from_str(&files::read_text(&path, MAX_BYTES)?).map_err(|error| {
                Error::input(
                    FailureCode::ConfigInvalid,
                    format!("cannot read the package: {error}: {}", path.display()),
                )
                .hint("mend the file, or name the app's URL")
            })?;
        Ok(Self {
            folder: folder.to_owned(),
            ..package
        })
    }

    fn depends_on(&self, name: &str) -> bool {
        self.dependencies.contains_key(name) || self.dev_dependencies.contains_key(name)
    }

    pub fn is_web_app(&self) -> bool {
        let has_page = ["index.html", "public/index.html", "src/index.html"]
            .iter()
            .any(|it| self.folder.join(it).is_file());
        let is_native = self.depends_on("react-native") && !self.depends_on("react-dom");
        has_page
            || (!is_native
                && WEB_LIBRARIES.iter().any(|it| self.depends_on(it))
                && self.serve_script().is_some())
    }

    pub(super) fn script(&self, name: &str) -> Option<&str> {
        match self.scripts.get(name)? {
            ScriptText::Command(text) => Some(text),
            ScriptText::Other(_) => None,
        }
    }

    pub(super) fn serve_script(&self) -> Option<ServeScript> {
        let (name, text) = SERVE_SCRIPTS
            .into_iter()
            .find_map(|name| Some((name, self.script(name)?)))?;
        // Flags go to the script's last command, which may begin with variables and wrappers.
        let last = text
            .rsplit(['&', ';', '|'])
            .next()
            .unwrap_or(text)
            .split_whitespace();
        let last = last
            .skip_while(|word| word.contains('=') || ["cross-env", "npx", "bunx"].contains(word));
        let last = last.map(|word| format!("{word} ")).collect::<String>();
        let framework = FRAMEWORKS
            .iter()
            .find(|framework| last.starts_with(&format!("{} ", framework.command)));
        let configs = ["vite", "astro"].into_iter().flat_map(|tool| {
            ["ts", "js", "mts", "mjs"]
                .map(|extension| self.folder.join(format!("{tool}.config.{extension}")))
        });
        let port_in = |pattern: &Regex, text: &str| {
            pattern.captures(text)?[1]
                .parse()
                .ok()
                .filter(|port| *port != 0)
        };
        let declared_port = port_in(&PORT_IN_SCRIPT, text).or_else(|| {
            configs
                .filter_map(|path| files::read_text(&path, MAX_BYTES).ok())
                .find_map(|it| port_in(&PORT_IN_CONFIG, &it))
        });
        Some(ServeScript {
            name,
            declared_port,
            framework,
        })
    }

    /// The nearest lockfile's folder and package manager; in a workspace it lies above the package.
    fn lock(&self, root: &Path) -> Option<(&Path, &'static str)> {
        self.folder
            .ancestors()
            .take_while(|folder| folder.starts_with(root))
            .find_map(|folder| {
                LOCKFILES
                    .iter()
                    .find(|(file, _)| folder.join(file).is_file())
                    .map(|(_, manager)| (folder, *manager))
            })
    }

    fn manager(&self, root: &Path) -> &'static str {
        let declared = self.package_manager.as_deref().unwrap_or_default();
        let declared = LOCKFILES
            .iter()
            .map(|(_, manager)| *manager)
            .find(|manager| declared.starts_with(manager));
        self.lock(root)
            .map(|(_, manager)| manager)
            .or(declared)
            .unwrap_or("npm")
    }

    /// `None` if every dependency is there already. The lockfile is never changed, and npm writes none.
    pub(super) fn install(&self, root: &Path) -> Option<Command> {
        let is_installed = |name: &String| {
            let has_it = |it: &Path| {
                it.join("node_modules").join(name).exists() || it.join(".pnp.cjs").exists()
            };
            self.folder.ancestors().any(has_it)
        };
        if self
            .dependencies
            .keys()
            .chain(self.dev_dependencies.keys())
            .all(is_installed)
        {
            return None;
        }
        let (manager, locked_in) = (
            self.manager(root),
            self.lock(root).map(|(folder, _)| folder),
        );
        let arguments: &[&str] = match (manager, locked_in) {
            ("npm", Some(_)) => &["ci"],
            ("npm", None) => &["install", "--no-package-lock"],
            ("yarn", Some(folder)) if folder.join(".yarnrc.yml").exists() => {
                &["install", "--immutable"]
            }
            (_, Some(_)) => &["install", "--frozen-lockfile"],
            (_, None) => &["install"],
        };
        let mut command = Command::new(manager);
        command
            .args(arguments)
            .current_dir(locked_in.unwrap_or(&self.folder));
        Some(command)
    }

    pub(super) fn run(&self, root: &Path, script: &str, flags: &[String]) -> Command {
        let manager = self.manager(root);
        let mut command = Command::new(manager);
        // The others would hand the separator on to the script.
        let separator = (manager == "npm" && !flags.is_empty()).then_some("--");
        command
            .args(["run", script])
            .args(separator)
            .args(flags)
            .current_dir(&self.folder);
        command
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::process::spelled;

    fn project(
        manifest: serde_json::Value,
        others: &[(&str, &str)],
    ) -> (tempfile::TempDir, Package) {
        let root = tempfile::tempdir().unwrap();
        for (path, content) in [&[("site/package.json", &*manifest.to_string())], others].concat() {
            files::write_atomically(&root.path().join(path), content.as_bytes()).unwrap();
        }
        let package = Package::read(&root.path().join("site")).unwrap();
        (root, package)
    }

    #[test]
    fn the_nearest_lockfile_picks_the_package_manager() {
        let manifest = serde_json::json!({"dependencies": {"left-pad": "1"}});
        let cases: [(&[&str], _); 7] = [
            (&[], Some("npm install --no-package-lock")),
            (
                &["pnpm-lock.yaml", "site/package-lock.json"],
                Some("npm ci"),
            ),
            (&["pnpm-lock.yaml"], Some("pnpm install --frozen-lockfile")),
            (&["yarn.lock"], Some("yarn install --frozen-lockfile")),
            (
                &["yarn.lock", ".yarnrc.yml"],
                Some("yarn install --immutable"),
            ),
            (
                &["site/bun.lock", "site/node_modules/other/index.js"],
                Some("bun install --frozen-lockfile"),
            ),
            (
                &["package-lock.json", "node_modules/left-pad/index.js"],
                None,
            ),
        ];
        for (paths, expected) in cases {
            let (root, package) = project(
                manifest.clone(),
                &paths.iter().map(|path| (*path, "")).collect::<Vec<_>>(),
            );
            assert_eq!(
                package
                    .install(root.path())
                    .as_ref()
                    .map(spelled)
                    .as_deref(),
                expected,
                "{paths:?}"
            );
        }
    }

    #[test]
    fn a_script_gets_the_flags_of_its_last_command() {
        let cases = [
            (
                "vite",
                None,
                "npm run dev -- --strictPort --host 127.0.0.1 --port 9",
            ),
            (
                "gen && cross-env A=b next dev -p 4000",
                Some(4000),
                "npm run dev -- --hostname 127.0.0.1 --port 9",
            ),
            (
                "vite build && PORT=8081 node server.js",
                Some(8081),
                "npm run dev",
            ),
            ("vitepress dev", None, "npm run dev"),
        ];
        for (text, port, expected) in cases {
            let (root, package) = project(
                serde_json::json!({"scripts": {"//": ["note"], "start": "x", "dev": text}}),
                &[],
            );
            let script = package.serve_script().unwrap();
            assert_eq!(script.declared_port, port, "{text}");
            assert_eq!(
                spelled(&package.run(root.path(), script.name, &script.flags(9))),
                expected
            );
        }
    }

    #[test]
    fn the_port_in_vites_configuration_is_the_servers_own() {
        let config = "export default { preview: { port: 1 }, server: {\r\n  open: true, port: 3100, hmr: { port: 2 } } }";
        let (_root, package) = project(
            serde_json::json!({"scripts": {"dev": "vite"}}),
            &[("site/vite.config.ts", config)],
        );
        assert_eq!(package.serve_script().unwrap().declared_port, Some(3100));
    }
}
