//! Finds and caches the Tasks that scripts can call.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use retap_store::{Result, lock};

use super::document::{self, Place, Problem};
use super::task::Task;

/// The Tasks that one script can call, by name.
pub(super) struct Library {
    /// The project's `tasks/` folder.
    folder: PathBuf,
    tasks: BTreeMap<String, Arc<Task>>,
}

/// A cache of libraries by the folders that they were read from, so that a suite reads each once.
#[derive(Clone, Default)]
pub struct Libraries(Arc<Mutex<HashMap<Vec<PathBuf>, Arc<Library>>>>);

impl Libraries {
    /// Returns the Tasks that a script can call. `inputs_folder` is the script's `.retap/`. Draft
    /// Tasks, which are under `proposals/`, are visible only to scripts that are drafts too.
    pub(super) fn for_script(&self, inputs_folder: &Path, script: &Path) -> Result<Arc<Library>> {
        let drafts = inputs_folder.join("proposals");
        let script = script.canonicalize().unwrap_or_default();
        let mut folders = vec![inputs_folder.join("tasks")];
        if script.starts_with(&drafts) {
            folders.push(drafts.join("tasks"));
        }
        let mut cache = lock(&self.0);
        if let Some(library) = cache.get(&folders) {
            return Ok(library.clone());
        }
        let library = Arc::new(Library::read(&folders)?);
        cache.insert(folders, library.clone());
        Ok(library)
    }
}

impl Library {
    fn read(folders: &[PathBuf]) -> Result<Self> {
        let mut tasks: BTreeMap<String, Arc<Task>> = BTreeMap::new();
        for path in task_files(folders) {
            let task = Task::of(&path, document::read(&path)?)?;
            let name = task.file.name.clone();
            if let Some(earlier) = tasks.get(&name) {
                let earlier_place = earlier.root.place_of("name");
                let message = format!("{earlier_place} also names a Task `{name}`");
                let problem = task.root.place_of("name").problem(message);
                return Err(problem.hint("rename one of the two").into());
            }
            tasks.insert(name, Arc::new(task));
        }
        Ok(Self {
            folder: folders[0].clone(),
            tasks,
        })
    }

    /// Returns the Task with this name. If there is none, the problem is reported at `place`.
    pub fn get(&self, name: &str, place: &Place) -> Result<Arc<Task>, Problem> {
        if let Some(task) = self.tasks.get(name) {
            return Ok(task.clone());
        }
        let problem = Problem::unknown_among("Task", name, &self.tasks).or_at(place);
        Err(problem.or_hint(format!("there is none in {}", self.folder.display())))
    }
}

/// Lists the Task files directly inside these folders, sorted. A missing folder has none.
fn task_files(folders: &[PathBuf]) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for folder in folders {
        if let Ok(entries) = fs::read_dir(folder) {
            paths.extend(entries.flatten().map(|entry| entry.path()));
        }
    }
    paths.retain(|path| is_task_file(path));
    paths.sort();
    paths
}

fn is_task_file(path: &Path) -> bool {
    const ENDINGS: [&str; 3] = [".yml", ".yaml", ".json"];
    let name = path.file_name().unwrap_or_default();
    let name = name.to_string_lossy().to_lowercase();
    !name.starts_with('.') && ENDINGS.iter().any(|ending| name.ends_with(ending))
}
