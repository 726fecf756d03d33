//! What a `package.json` says about installing and serving its app.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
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
    /// The flags that it needs besides `--port`. The last one takes the host as its value.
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
    LazyLock::new(|| static_regex(r"(?:^|\s)(?:--port[ =]|-p |PORT=)(\d+)\b"));
static PORT_IN_CONFIG: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"\bserver\s*:\s*\{[^{}]*?\bport\s*:\s*(\d+)"));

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

/// A value in `scripts`. It is not always a command, because people put comments there as lists of
/// strings.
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
    /// The framework's usual port; `None` if the script is of no framework that takes `--port`.
    pub fn default_port(&self) -> Option<u16> {
        self.framework.map(|framework| framework.port)
    }

    /// The flags that make the script listen on this port.
    pub fn flags(&self, port: u16) -> Vec<String> {
        let Some(framework) = self.framework else {
            return Vec::new();
        };
        let mut flags: Vec<String> = framework.flags.iter().map(|&flag| flag.into()).collect();
        flags.extend([HOST.to_owned(), "--port".to_owned(), port.to_string()]);
        flags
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

    pub fn depends_on(&self, name: &str) -> bool {
        self.dependencies.contains_key(name) || self.dev_dependencies.contains_key(name)
    }

    pub fn is_web_app(&self) -> bool {
        let has_page = ["index.html", "public/index.html", "src/index.html"]
            .iter()
            .any(|page| self.folder.join(page).is_file());
        let is_native = self.depends_on("react-native") && !self.depends_on("react-dom");
        // Expo's template depends on react-dom, but its `start` script is Metro for the phone.
        let starts_metro = self
            .serve_script()
            .and_then(|script| self.script(script.name))
            .is_some_and(|text| {
                text.contains("react-native start")
                    || (text.contains("expo start") && !text.contains("--web"))
            });
        if starts_metro {
            return false;
        }
        let uses_web_library = WEB_LIBRARIES.iter().any(|name| self.depends_on(name));
        has_page || (uses_web_library && !is_native && self.serve_script().is_some())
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
        Some(ServeScript {
            name,
            declared_port: port_in(&PORT_IN_SCRIPT, text).or_else(|| self.port_in_config()),
            framework: framework_of(text),
        })
    }

    /// The server's port in the configuration file of Vite or Astro.
    fn port_in_config(&self) -> Option<u16> {
        for tool in ["vite", "astro"] {
            for extension in ["ts", "js", "mts", "mjs"] {
                let path = self.folder.join(format!("{tool}.config.{extension}"));
                if let Ok(config) = files::read_text(&path, MAX_BYTES)
                    && let Some(port) = port_in(&PORT_IN_CONFIG, &config)
                {
                    return Some(port);
                }
            }
        }
        None
    }

    /// The folder and the package manager of the nearest lockfile. In a workspace it is above the package.
    fn nearest_lockfile(&self, root: &Path) -> Option<(&Path, &'static str)> {
        let folders = self
            .folder
            .ancestors()
            .take_while(|folder| folder.starts_with(root));
        for folder in folders {
            for (file, manager) in LOCKFILES {
                if folder.join(file).is_file() {
                    return Some((folder, manager));
                }
            }
        }
        None
    }

    /// The package manager of the lockfile, else the one that `packageManager` names, else npm.
    pub fn manager(&self, root: &Path) -> &'static str {
        if let Some((_, manager)) = self.nearest_lockfile(root) {
            return manager;
        }
        let declared = self.package_manager.as_deref().unwrap_or_default();
        LOCKFILES
            .iter()
            .map(|(_, manager)| *manager)
            .find(|manager| declared.starts_with(manager))
            .unwrap_or("npm")
    }

    fn is_installed(&self, dependency: &str) -> bool {
        self.folder.ancestors().any(|folder| {
            folder.join("node_modules").join(dependency).exists()
                || folder.join(".pnp.cjs").exists()
        })
    }

    /// The command that installs the dependencies; `None` if all of them are installed. The command
    /// never changes a lockfile, and npm is told not to write one.
    pub fn install_command(&self, root: &Path) -> Option<Command> {
        let mut dependencies = self.dependencies.keys().chain(self.dev_dependencies.keys());
        if dependencies.all(|name| self.is_installed(name)) {
            return None;
        }
        let manager = self.manager(root);
        let lockfile_folder = self.nearest_lockfile(root).map(|(folder, _)| folder);
        let arguments: &[&str] = match (manager, lockfile_folder) {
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
            .current_dir(lockfile_folder.unwrap_or(&self.folder));
        Some(command)
    }

    /// The command that runs one of the package's scripts with extra flags.
    pub(super) fn run_command(&self, root: &Path, script: &str, flags: &[String]) -> Command {
        let manager = self.manager(root);
        let mut command = Command::new(manager);
        command.args(["run", script]);
        // Only npm needs the separator. The other managers would pass it on to the script.
        if manager == "npm" && !flags.is_empty() {
            command.arg("--");
        }
        command.args(flags).current_dir(&self.folder);
        command
    }
}

/// The framework that a script's last command starts. That command is the one that gets extra
/// flags. It may begin with variables and wrappers.
fn framework_of(script: &str) -> Option<&'static Framework> {
    let last_command = script.rsplit(['&', ';', '|']).next().unwrap_or(script);
    let words: Vec<&str> = last_command
        .split_whitespace()
        .skip_while(|word| word.contains('=') || ["cross-env", "npx", "bunx"].contains(word))
        .collect();
    FRAMEWORKS.iter().find(|framework| {
        let expected: Vec<&str> = framework.command.split(' ').collect();
        words.starts_with(&expected)
    })
}

fn port_in(pattern: &Regex, text: &str) -> Option<u16> {
    let found = pattern.captures(text)?;
    found[1].parse().ok().filter(|&port| port != 0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::process::command_line;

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
                    .install_command(root.path())
                    .as_ref()
                    .map(command_line)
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
                command_line(&package.run_command(root.path(), script.name, &script.flags(9))),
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
