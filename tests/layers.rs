//! Inside each crate, imports point one way: a folder uses only the folders listed before it.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::{Path, PathBuf};

use syn::visit::{self, Visit};
use syn::{ItemMod, ItemUse, UseTree};
use walkdir::WalkDir;

const LAYERS: [(&str, &str); 4] = [
    (
        "store",
        "support event secrets log video bundle run recording",
    ),
    (
        "engine",
        "support screen driver platform target checks map runner explore fake",
    ),
    (
        "replay",
        "support script inspect taphound load report run export gate request feedback",
    ),
    ("cli", "terminal args mcp commands"),
];

/// Collects the top-level modules that a file's code names. Test modules are left out.
struct Imports {
    /// The path of the module being visited, below the crate root.
    module: Vec<String>,
    found: Vec<String>,
}

impl Imports {
    fn note(&mut self, path: &[String]) {
        let super_count = path
            .iter()
            .take_while(|segment| *segment == "super")
            .count();
        if path.first().is_some_and(|first| first == "crate") {
            self.found.extend(path.get(1).cloned());
        } else if super_count > 0 && super_count == self.module.len() {
            self.found.extend(path.get(super_count).cloned());
        }
    }

    fn note_use_tree(&mut self, prefix: &[String], tree: &UseTree) {
        let extended = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        match tree {
            UseTree::Path(path) => self.note_use_tree(&extended(&path.ident), &path.tree),
            UseTree::Name(name) => self.note(&extended(&name.ident)),
            UseTree::Rename(rename) => self.note(&extended(&rename.ident)),
            UseTree::Glob(_) => self.note(prefix),
            UseTree::Group(group) => {
                for item in &group.items {
                    self.note_use_tree(prefix, item);
                }
            }
        }
    }
}

impl Visit<'_> for Imports {
    fn visit_item_mod(&mut self, module: &ItemMod) {
        if module.ident == "tests" {
            return;
        }
        self.module.push(module.ident.to_string());
        visit::visit_item_mod(self, module);
        self.module.pop();
    }

    fn visit_item_use(&mut self, import: &ItemUse) {
        self.note_use_tree(&[], &import.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let segments: Vec<_> = path
            .segments
            .iter()
            .map(|segment| segment.ident.to_string())
            .collect();
        self.note(&segments);
        visit::visit_path(self, path);
    }
}

fn imports(module: &[String], source: &str) -> Vec<String> {
    let mut imports = Imports {
        module: module.to_vec(),
        found: Vec::new(),
    };
    imports.visit_file(&syn::parse_file(source).unwrap());
    imports.found
}

/// Each library file of a crate, with the path of its module.
fn modules(crate_name: &str) -> Vec<(PathBuf, Vec<String>)> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("..")
        .join(crate_name)
        .join("src");
    let mut modules = Vec::new();
    for entry in WalkDir::new(&source).sort_by_file_name() {
        let file = entry.unwrap().into_path();
        if file.extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let relative = file.strip_prefix(&source).unwrap().with_extension("");
        let module: Vec<String> = relative
            .iter()
            .map(|part| part.to_string_lossy().into_owned())
            .filter(|part| part != "mod")
            .collect();
        let is_root = ["lib", "main", "bin"].contains(&module[0].as_str());
        let is_test = module[0] == "manual" || module.iter().any(|part| part == "tests");
        if !is_root && !is_test {
            modules.push((file, module));
        }
    }
    modules
}

#[test]
fn a_folder_imports_only_from_the_folders_before_it() {
    let mut violations = Vec::new();
    for (crate_name, layers) in LAYERS {
        let rank = |folder: &str| layers.split(' ').position(|layer| layer == folder);
        for (file, module) in modules(crate_name) {
            let Some(own_rank) = rank(&module[0]) else {
                violations.push(format!("{} is in no listed layer", file.display()));
                continue;
            };
            for import in imports(&module, &fs::read_to_string(&file).unwrap()) {
                // A name from the crate root would hide which layer it comes from.
                if rank(&import).is_none_or(|rank| rank > own_rank) {
                    violations.push(format!("{} imports crate::{import}", file.display()));
                }
            }
        }
    }
    violations.dedup();
    assert!(violations.is_empty(), "{}", violations.join("\n"));
}

#[test]
fn only_target_imports_a_platform_in_the_engine() {
    for (file, module) in modules("engine") {
        if ["platform", "target"].contains(&module[0].as_str()) {
            continue;
        }
        let imports = imports(&module, &fs::read_to_string(&file).unwrap());
        assert!(
            !imports.contains(&"platform".to_owned()),
            "{} imports a platform",
            file.display()
        );
    }
}

#[test]
fn imports_are_found_however_they_are_written() {
    let source = "
        use crate::{map::Map, runner};
        use super::super::explore::Request;
        use super::sibling;
        fn check(tree: crate::screen::Tree) {}
        mod tests { use crate::fake; }
    ";
    let module = ["checks".to_owned(), "network".to_owned()];
    assert_eq!(
        imports(&module, source),
        ["map", "runner", "explore", "screen"]
    );
}
